"""A request with `by` and its table, as one plain request and a table for each subset."""

from dataclasses import replace

import pyarrow as pa

from unbraid import requests
from unbraid.arrays import Indices
from unbraid.errors import InputError
from unbraid.fits import Fit
from unbraid.progress import Progress, silent
from unbraid.requests import MixtureRequest, RegressionRequest
from unbraid.subsets.each import fit_each
from unbraid.subsets.fitset import Fitted, none_fitted
from unbraid.subsets.split import among, split_to_fit
from unbraid.tables.columns import Reading, fault
from unbraid.tables.selection import as_array
from unbraid.wire import Problem, Subset


class SplitTable:
    def __init__(self, request: RegressionRequest | MixtureRequest, table: pa.Table) -> None:
        self.by_name = str(request.columns(table.column_names)["by"])
        self.subsets = split_to_fit(as_array(table, self.by_name, "by"))
        self.request = request.model_copy(update={"by": None})
        # How many cells the whole column lacks says nothing of a subset's.
        fields = [replace(Reading.of(f), missing=0).attach(f, fault(f)) for f in table.schema]
        self.table = pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))
        self.table = self.table.combine_chunks()
        try:
            requests.check(self.request, self.table[:0])
        except InputError as error:  # A column that cannot be read is no one subset's fault.
            if error.row:
                raise

    def check(self) -> None:
        """Raise `InputError` unless some subset can be fitted."""
        refused = []
        for name, rows in self.subsets.items():
            try:
                with among(rows):
                    return requests.check(self.request, self.table.take(rows))
            except InputError as error:
                refused.append(Subset.of(name, len(rows), Problem.from_error(error)))
        raise none_fitted(refused[0])

    def fit(self, rows: Indices, progress: Progress) -> Fit:
        return requests.run(self.request, self.table.take(rows), progress)


def check(request: RegressionRequest | MixtureRequest, table: pa.Table) -> SplitTable | None:
    """`requests.check`, for a request that may have `by`. If it has, its subsets."""
    if request.by is None:
        requests.check(request, table)
        return None
    split = SplitTable(request, table)
    split.check()
    return split


def run(
    request: RegressionRequest | MixtureRequest, table: pa.Table, progress: Progress = silent
) -> Fitted:
    """`requests.run`, for a request that may have `by`."""
    if request.by is None:
        return requests.run(request, table, progress)
    split = SplitTable(request, table)
    return fit_each(split.by_name, split.subsets, split.fit, progress)

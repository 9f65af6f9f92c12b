"""Row output in which each row is scored by its own subset's fit."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from unbraid import requests
from unbraid.arrays import Indices
from unbraid.errors import InputError
from unbraid.fits import Fit
from unbraid.requests import BLOCK_ROWS, PredictRequest
from unbraid.roles import find_column
from unbraid.rows.added import beside
from unbraid.subsets.fitset import FitSet, Fitted
from unbraid.subsets.split import among, split
from unbraid.tables.selection import as_array

PROBLEM = "subset_problem"  # The column that says why a row has no fit.
UNKNOWN = "unknown_subset"

_HELD_ROWS = 1 << 20  # Scored ahead of their turn, over all subsets.


def template(fit: Fitted) -> Fit:
    """A fit whose output has every column that any subset's has."""
    if not isinstance(fit, FitSet):
        return fit
    widest = fit[fit.widest.name]
    if fit.has_names and not any(widest.names):
        return widest.model_copy(update={"names": ["?"] * widest.n_components})
    return widest


def completed(fit: Fitted, request: PredictRequest, available: Sequence[str]) -> PredictRequest:
    """With the fit's own column names in place of those left out."""
    if not isinstance(fit, FitSet):
        if request.by is not None:
            raise InputError(
                "invalid_option", "The fit has no subsets.", "Leave by out.", field="by"
            )
    elif request.by is None:
        try:
            request = request.model_copy(update={"by": find_column(fit.by_name, available, "by")})
        except InputError as error:
            error.remedy = "There is a fit for each of its values: give each row's subset as by."
            raise
    return request.completed(template(fit), available)


def predict(
    fit: Fitted,
    request: PredictRequest,
    table: pa.Table,
    own: pa.RecordBatchReader | None = None,
    start: int = 0,
) -> pa.RecordBatchReader:
    """`requests.predict`, for a fit that may be a set."""
    request = completed(fit, request, table.column_names)
    if not isinstance(fit, FitSet):
        return requests.predict(fit, request, table, own, start)
    own, table = own or table.to_reader(BLOCK_ROWS), table.combine_chunks()
    subsets = split(as_array(table, str(request.columns(table.column_names)["by"]), "by"))
    request = request.model_copy(update={"by": None})
    no_rows = pa.RecordBatchReader.from_batches(own.schema, [])
    fields = list(requests.predict(template(fit), request, table[:0], no_rows).schema)
    added = pa.schema([*fields[len(own.schema) :], (PROBLEM, pa.string())])
    names = beside(own.schema.names, added.names)
    schema = pa.schema([*map(pa.Field.with_name, fields, names), *added])

    feeds = [_Feed(added, problem=UNKNOWN)]
    feed_of_row = np.zeros(len(table), np.intp)
    for name, rows in subsets.items():
        if name in fit.problems:
            feeds.append(_Feed(added, problem=fit.problems[name].code))
        elif name in fit:
            step = min(_HELD_ROWS // len(subsets) + 1, BLOCK_ROWS)
            feeds.append(_Feed(added, _scored(fit[name], request, table, rows, start, step)))
        else:
            continue
        feed_of_row[rows] = len(feeds) - 1
    return pa.RecordBatchReader.from_batches(
        schema, _merged(own, feeds, feed_of_row[start:], schema)
    )


class _Feed:
    """The added columns of one subset's rows, to be taken in order."""

    def __init__(
        self, schema: pa.Schema, blocks: Iterator[pa.Table] | None = None, problem: str = ""
    ) -> None:
        self._blocks, self._problem, self._held = blocks, problem, schema.empty_table()

    def take(self, count: int) -> pa.Table:
        while len(self._held) < count:
            more = (
                next(self._blocks) if self._blocks else pa.table({PROBLEM: [self._problem] * count})
            )
            self._held = pa.concat_tables([self._held, more], promote_options="default")
        taken, self._held = self._held[:count], self._held[count:]
        return taken


def _scored(
    fit: Fit, request: PredictRequest, table: pa.Table, rows: Indices, start: int, step: int
) -> Iterator[pa.Table]:
    """The added columns of those `rows` that come from `start` on. Any fault is raised at once."""
    first = int(rows.searchsorted(start))
    places = pa.table({"": rows[first:]}).to_reader(step)
    with among(rows):
        output = requests.predict(fit, request, table.take(rows), places, first)
    return (pa.table(block).remove_column(0) for block in output)


def _merged(
    own: pa.RecordBatchReader, feeds: list[_Feed], feed_of_row: Indices, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for cells in filter(len, own):
        which, feed_of_row = np.split(feed_of_row, [len(cells)])
        parts = [feeds[n].take(count) for n, count in enumerate(np.bincount(which)) if count]
        by_subset = pa.concat_tables(parts, promote_options="default").combine_chunks()
        added = by_subset.take(which.argsort(kind="stable").argsort())
        columns = [added[name].combine_chunks() for name in schema.names[cells.num_columns :]]
        yield pa.record_batch([*cells.columns, *columns], schema)

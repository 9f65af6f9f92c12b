"""Requests for a fit or a prediction, and the one path from a request and a table to its answer.

The command line and the workers both come through here; `unbraid.subsets` deals with `by` first.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import AllowInfNan, BaseModel, ConfigDict, Field, model_validator

from unbraid.api import fit_mixture, fit_regression
from unbraid.arrays import require_same_length
from unbraid.censoring import with_typed_limits
from unbraid.errors import InputError
from unbraid.fits import Fit, MixtureFit, RegressionFit
from unbraid.fitting.sample import prepare
from unbraid.options import JobLabels, MixtureOptions, RegressionOptions
from unbraid.progress import Progress, silent
from unbraid.results.diagnostics import FitWarning
from unbraid.tables.cells import Grid, from_values
from unbraid.tables.columns import about
from unbraid.tables.options import CATEGORIES, ROLES, ReadOptions
from unbraid.tables.rows import RowOptions, row_output
from unbraid.tables.selection import as_array, find_column, require_filled
from unbraid.tables.survey import survey

BLOCK_ROWS = 1 << 16
READING_NOTE = "reading_note"  # The code of a warning about how the file was read.

_NAMED = ("x", "y", "exposure", "trials")  # The roles whose columns a fit remembers.

Values = list[Annotated[float, AllowInfNan()] | int | str | bool | None]
Data = str | Values


class DataRequest(BaseModel):
    """Rows, given as the names of a dataset's columns or as inline arrays."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    dataset: str | None = None
    """The id of an uploaded dataset. Leave it out to give the columns as arrays."""
    sample_weight: Data | None = None
    """How many rows each row counts as."""
    exposure: Data | None = None
    """y counts events, and this is the time, area or population in which they were counted."""
    trials: Data | None = None
    """y counts successes, and this is out of how many."""
    group: Data | None = None
    """Rows with the same value here share a component."""
    label: Data | None = None
    """The component of the rows where it is known; blank elsewhere."""
    by: Data | None = None
    """One fit for each value here. A row is predicted by the fit of its own value."""

    @property
    def sources(self) -> dict[str, Data]:
        return {role: data for role in ROLES if (data := getattr(self, role, None)) is not None}

    @property
    def names(self) -> dict[str, str]:
        """The column of each role. `inline_table` names an array after its role."""
        return {k: data if isinstance(data, str) else k for k, data in self.sources.items()}

    def columns(self, available: Sequence[str]) -> dict[str, str]:
        """The column of each role, as a table with the `available` names spells it."""
        return {role: find_column(name, available, role) for role, name in self.names.items()}

    def with_dataset(self, dataset: str) -> Self:
        """This request, once its `inline_table` is stored as `dataset`."""
        return self.model_copy(update={"dataset": dataset, **self.names})

    def inline_table(self) -> pa.Table:
        """The arrays of a request that has no dataset."""
        columns: dict[str, pa.Array] = {}
        for role, data in self.sources.items():
            if isinstance(data, str):
                message = f"{role} names a column, but there is no dataset."
                remedy = "Give the id of an uploaded dataset, or give the values as an array."
                raise InputError("missing_dataset", message, remedy, field="dataset")
            cells = from_values(data)
            is_name = role in CATEGORIES and cells.type == pa.string()
            columns[role] = cells.dictionary_encode() if is_name else cells
        require_same_length(**columns)
        return survey(Grid(pa.table(columns), "json"), ReadOptions())

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        for role, data in self.sources.items():
            if self.dataset is not None and not isinstance(data, str):
                message = f"{role} is an array, but the request names a dataset."
                remedy = "Give column names with a dataset, or arrays without one."
                raise InputError("invalid_option", message, remedy, field=role)
        return self


class _FitData(DataRequest):
    y: Data
    """The values to explain: a column's name, or an array with null for missing values."""


class RegressionRequest(RegressionOptions, JobLabels, _FitData):
    """Find the curves behind (x, y) rows."""

    model: Literal["regression"]
    x: Data
    """A column's name, or an array of numbers or of ISO 8601 dates."""


class MixtureRequest(MixtureOptions, JobLabels, _FitData):
    """Find the groups in one column."""

    model: Literal["mixture"]


FitRequest = Annotated[RegressionRequest | MixtureRequest, Field(discriminator="model")]


class PredictRequest(RowOptions, DataRequest):
    """Apply a fit to rows. With a dataset, x, y, exposure and trials default to the fit's own."""

    x: Data | None = None
    """Where to evaluate the curves."""
    y: Data | None = None
    """The values to assign to components. Curves can be evaluated without it."""

    def completed(self, fit: Fit, available: Sequence[str]) -> Self:
        """With the fit's own column names in place of those left out."""
        names = {}
        if isinstance(fit, RegressionFit) and self.x is None:
            names["x"] = find_column(fit.x_name, available, "x")
        if self.y is None:
            try:
                names["y"] = find_column(fit.y_name, available, "y")
            except InputError:
                if isinstance(fit, MixtureFit):
                    raise
        sizes = {"exposure": fit.exposure_name, "trials": fit.trials_name}
        for role, name in sizes.items():
            if name and getattr(self, role) is None and (self.y is not None or "y" in names):
                try:
                    names[role] = find_column(name, available, role)
                except InputError as error:
                    error.remedy = f"The fit was made with it as {role}: give {role} with y."
                    raise
        return self.model_copy(update=names)


def training_rows(request: RegressionRequest | MixtureRequest, **options: Any) -> PredictRequest:
    """The prediction for the rows that `request` fitted. `options` are those of `RowOptions`."""
    return PredictRequest(dataset=request.dataset, **request.names, **{"level": None, **options})


def check(request: RegressionRequest | MixtureRequest, table: pa.Table) -> None:
    """Raise the `InputError` that `run` would, without fitting."""
    with _arrays(request, table) as arrays:
        prepare(with_typed_limits(request, arrays["y"]), **arrays)


def run(
    request: RegressionRequest | MixtureRequest, table: pa.Table, progress: Progress = silent
) -> Fit:
    options = request.model_dump(exclude={"model", "dataset", *JobLabels.model_fields, *ROLES})
    fit_model = fit_regression if isinstance(request, RegressionRequest) else fit_mixture
    names = request.columns(table.column_names)
    with _arrays(request, table) as arrays:
        arrays |= {"x": {names["x"]: arrays["x"]}} if "x" in arrays else {}
        fit: Fit = fit_model(**arrays, **options, progress=progress)
    fit = fit.model_copy(update={f"{role}_name": names[role] for role in _NAMED if role in names})
    return with_notes(fit, request, table)


def with_notes(fit: Fit, request: DataRequest, table: pa.Table) -> Fit:
    """The fit, with what was guessed or left out in reading its columns among its warnings."""
    notes = about(table, request.columns(table.column_names).values())["notes"]
    added = [FitWarning(code=READING_NOTE, message=note) for note in notes]
    kept = [warning for warning in fit.warnings if warning not in added]
    return fit.model_copy(update={"warnings": kept + added})


def predict(
    fit: Fit,
    request: PredictRequest,
    table: pa.Table,
    own: pa.RecordBatchReader | None = None,
    start: int = 0,
) -> pa.RecordBatchReader:
    """Each row of `table`, then what the fit makes of it, computed a block at a time.

    Any `InputError` is raised here, before the first block. Pass the result to `tables.to_csv`,
    or call its `read_all` for a table. With `own`, the cells of the rows from `start` on, only
    those rows are given, and `table` needs no more than the request's columns.
    """
    request = request.completed(fit, table.column_names)
    own = own or table.to_reader(BLOCK_ROWS)
    fitted = {name for role, name in request.columns(table.column_names).items() if role in "xy"}
    with _arrays(request, table) as arrays:
        return row_output(fit, own, arrays, request, start, fitted)


def drawn_columns(request: DataRequest, table: pa.Table) -> tuple[list[Any], dict[str, Any]]:
    """The positional and keyword arguments that give a fit's `image` or `report` these rows."""
    with _arrays(request, table) as arrays:
        return [arrays.pop(role) for role in "xy" if role in arrays], arrays


@contextmanager
def _arrays(request: DataRequest, table: pa.Table) -> Iterator[dict[str, Any]]:
    """The array of each role. An `InputError` about a role leaves with its column's name."""
    columns = request.columns(table.column_names)
    try:
        if isinstance(request, _FitData):  # A prediction may have no y, or no labels.
            for role in (role for role in columns if role not in CATEGORIES):
                require_filled(table, columns[role], role)
        yield {role: as_array(table, name, role) for role, name in columns.items()}
    except InputError as error:
        if error.column is None and (role := error.field or "") in columns:
            error.column = columns[role]
            if error.column != role and error.message.startswith(f"{role} "):
                error.message = f"Column {error.column!r}{error.message.removeprefix(role)}"
        raise

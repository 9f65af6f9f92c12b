"""Requests for a fit or a prediction, and the one path from a request and a table to its answer.

The command line and the workers both come through here; `unbraid.subsets` deals with `by` first.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from unbraid.api import fit_mixture, fit_regression
from unbraid.censoring import with_typed_limits
from unbraid.errors import InputError
from unbraid.fits import Fit
from unbraid.fitting.columns.table import prepare_table
from unbraid.fitting.sample import prepare
from unbraid.options import JobLabels, MixtureOptions, RegressionOptions
from unbraid.progress import Progress, silent
from unbraid.results.diagnostics import READING_NOTE, FitWarning
from unbraid.roles import CATEGORIES, ROLES, SEVERAL, Names, each, find_column, find_columns
from unbraid.rows.added import RowOptions
from unbraid.rows.blocks import row_output
from unbraid.sources import DataRequest, Several
from unbraid.tables.columns import about
from unbraid.tables.selection import arguments, coded, require_filled

BLOCK_ROWS = 1 << 16


_NAMED = ("y", "exposure", "trials")  # Roles whose names a fit is told once it is made.
_OF_COVARIATES = ("linear", "shared", "categorical", "weights_on")


class _FitData(DataRequest):
    y: Several
    """The values to explain: a column's name, or an array with null for missing values. For a
    mixture, also a list of names, or an object of named arrays."""


class RegressionRequest(RegressionOptions, JobLabels, _FitData):
    """Find the curves behind (x, y) rows."""

    model: Literal["regression"]
    x: Several
    """A column's name, or an array of numbers, ISO 8601 dates or categories. For several
    covariates, a list of names, or an object of named arrays."""

    @model_validator(mode="after")
    def _check_y(self) -> Self:
        if not isinstance(self.names["y"], str):
            remedy = "Give one y; or leave x out, to find groups in several columns."
            raise InputError("invalid_option", "Curves have only one y.", remedy, field="y")
        return self


class MixtureRequest(MixtureOptions, JobLabels, _FitData):
    """Find the groups in one column, or in several."""

    model: Literal["mixture"]


FitRequest = Annotated[RegressionRequest | MixtureRequest, Field(discriminator="model")]


class PredictRequest(RowOptions, DataRequest):
    """Apply a fit to rows. With a dataset, x, y, exposure and trials default to the fit's own."""

    x: Several | None = None
    """Where to evaluate the curves. Several covariates must have the names that were fitted."""
    y: Several | None = None
    """The values to assign to components. Curves can be evaluated without it."""

    def completed(self, fit: Fit, available: Sequence[str]) -> Self:
        """With the fit's own column names in place of those left out, and in the fit's order."""
        given, names = self.names, Names()
        for role, fitted in fit.fitted_names.items():
            if role in given and len(fitted) == len(each(given[role])) == 1:
                continue  # One column is taken whatever its name.
            is_optional = role == "y" and "x" in fit.fitted_names and role not in given
            with suppress(*[InputError] * is_optional):
                names[role] = find_columns(fitted, each(given.get(role, available)), role)
        for role, name in fit.size_names.items():
            if getattr(self, role) is None and (self.y is not None or "y" in names):
                try:
                    names[role] = find_column(name, available, role)
                except InputError as error:
                    error.remedy = f"The fit was made with it as {role}: give {role} with y."
                    raise
        return self.with_dataset(self.dataset or "").model_copy(update=names)


def training_rows(request: RegressionRequest | MixtureRequest, **options: Any) -> PredictRequest:
    """The prediction for the rows that `request` fitted. `options` are those of `RowOptions`."""
    return PredictRequest(dataset=request.dataset, **request.names, **{"level": None, **options})


def check(request: RegressionRequest | MixtureRequest, table: pa.Table) -> None:
    """Raise the `InputError` that `run` would, without fitting."""
    request = _spelt_as(request, table)
    with _arguments_to_fit(request, table) as arrays:
        if isinstance(request, MixtureRequest) and isinstance(arrays["y"], dict):
            prepare_table(request, arrays.pop("y"), **arrays)
        else:
            prepare(with_typed_limits(request, arrays["y"]), **arrays)


def run(
    request: RegressionRequest | MixtureRequest, table: pa.Table, progress: Progress = silent
) -> Fit:
    request = _spelt_as(request, table)
    names = request.names
    options = request.model_dump(exclude={"model", "dataset", *JobLabels.model_fields, *ROLES})
    fit_model = fit_regression if isinstance(request, RegressionRequest) else fit_mixture
    with _arguments_to_fit(request, table) as arrays:
        fit: Fit = fit_model(**arrays, **options, progress=progress)
    own = {f"{role}_name": names[role] for role in _NAMED if isinstance(names.get(role), str)}
    return with_notes(fit.model_copy(update=own), request, table)


def with_notes(fit: Fit, request: DataRequest, table: pa.Table) -> Fit:
    """The fit, with what was guessed or left out in reading its columns among its warnings."""
    notes = about(table, request.used(table.column_names))["notes"]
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
    names = request.columns(table.column_names)
    fitted = {name for role in SEVERAL for name in each(names.get(role, []))}
    with _arguments_for(fit, request, table) as arrays:
        return row_output(fit, own, arrays, request, start, fitted)


def subjects(fit: Fit, request: DataRequest, table: pa.Table) -> pa.RecordBatchReader:
    """One row for each value of the request's `group`, once it passes `require_subjects`."""
    columns, extras = drawn_columns(fit, request, table)
    return pa.table(fit.predict_subjects(*columns, **extras)).to_reader(BLOCK_ROWS)


def require_subjects(request: DataRequest) -> None:
    if request.group is None:
        message, remedy = "There are no subjects.", "Fit with group, the column that names them."
        raise InputError("missing_option", message, remedy, field="group")
    if request.by is not None:
        message, remedy = "Subjects are not listed for a fit with by.", "Use its rows."
        raise InputError("invalid_option", message, remedy, field="by")


def drawn_columns(
    fit: Fit, request: DataRequest, table: pa.Table
) -> tuple[list[Any], dict[str, Any]]:
    """The positional and keyword arguments that give a fit's `image` or `report` these rows."""
    with _arguments_for(fit, request, table) as arrays:
        return [arrays.pop(role) for role in SEVERAL if role in arrays], arrays


def _spelt_as(
    request: RegressionRequest | MixtureRequest, table: pa.Table
) -> RegressionRequest | MixtureRequest:
    """With every column named as the table spells it, also in the options."""
    names = request.columns(table.column_names)
    options = {
        option: [find_column(name, each(names["x"]), option) for name in own]
        for option in _OF_COVARIATES
        if (own := getattr(request, option, None))
    }
    if own := coded(table, each(names.get("x", []))):
        options["categorical"] = [*options.get("categorical", ()), *own]
    return request.with_dataset(request.dataset or "").model_copy(update=names | options)


def _arguments_to_fit(
    request: RegressionRequest | MixtureRequest, table: pa.Table
) -> AbstractContextManager[dict[str, Any]]:
    for role, own in request.names.items():
        for name in () if role in CATEGORIES else each(own):  # Labels may all be unknown.
            require_filled(table, name, role)
    return arguments(table, request.names, getattr(request, "categorical", None) or ())


def _arguments_for(
    fit: Fit, request: DataRequest, table: pa.Table
) -> AbstractContextManager[dict[str, Any]]:
    """The request's several columns must be in the fit's order, whose names they take."""
    names = request.columns(table.column_names)
    pairs = zip(each(names.get("x", [])), fit.fitted_names.get("x", []), strict=False)
    categories = [name for name, fitted in pairs if fitted in fit.category_names]
    return arguments(table, names, categories, fit.fitted_names)

"""The rows that a picture shows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unbraid.arrays import Array, Column, read_column, read_numbers, require_same_length, to_dates
from unbraid.errors import InputError
from unbraid.results import RegressionResult, Result

BLOCK = 1 << 18  # Rows that are worked on at once.


@dataclass(frozen=True)
class Rows:
    """A caller's columns. Dates in x are seconds since 1970, and a row not to show has NaN."""

    y: Array
    x: Array
    """For a mixture, y again."""
    counts: Array | None = None
    group: Column | None = None
    label: Column | None = None
    exposure: Array | None = None
    trials: Array | None = None
    is_preview: bool = False


def read(
    fit: Result,
    columns: tuple[Column, ...],
    sample_weight: Column | None = None,
    group: Column | None = None,
    label: Column | None = None,
    exposure: Column | None = None,
    trials: Column | None = None,
) -> Rows | None:
    """The rows in `columns`: (x, y) for curves, (y,) for a mixture. None without columns."""
    if not columns:
        return None
    names = ["x", "y"] if isinstance(fit, RegressionResult) else ["y"]
    if len(columns) != len(names) or isinstance(columns[0], str | Path):
        message = f"This fit is drawn over the values of {' and '.join(names)}."
        remedy = "Give those, or no columns at all. A report's file goes in path=."
        raise InputError("wrong_columns", message, remedy)
    x = y = read_numbers(columns[-1], "y")
    if isinstance(fit, RegressionResult):
        x, is_time = read_column(columns[0], "x")
        fit.in_range(as_x(x[np.isfinite(x)][:1], is_time))  # Refuses x of the wrong type.
    counts = None if sample_weight is None else read_numbers(sample_weight, "sample_weight")
    require_same_length(y=y, x=x, sample_weight=counts)
    if counts is not None:
        y, counts = np.where(counts > 0, y, np.nan), np.nan_to_num(counts)
    sizes = {"exposure": exposure, "trials": trials}
    exposure, trials = (None if v is None else read_numbers(v, k) for k, v in sizes.items())
    return Rows(y, x, counts, group, label, exposure, trials)


def preview(fit: Result) -> Rows:
    """Stand-ins for all the rows fitted: the fit's sample of them, or its densities' points."""
    if isinstance(fit, RegressionResult):
        x, y = read_column(fit.preview.x, "x")[0], fit.preview.y
        masses = np.ones(len(y))
    else:
        table = fit.densities
        x = y = table.grid.ravel()
        masses = (fit.weights * table.values * np.gradient(table.grid, axis=0)).ravel()
    return Rows(y, x, fit.n_rows * masses / masses.sum(), is_preview=True)


def as_x(numbers: Array, is_time: bool) -> Column:
    return to_dates(numbers) if is_time else numbers

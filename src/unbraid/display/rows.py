"""The rows that a picture shows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from unbraid.arrays import (
    Array,
    Column,
    named_columns,
    read_column,
    read_numbers,
    require_same_length,
    to_dates,
)
from unbraid.errors import InputError
from unbraid.results import RegressionResult, Result
from unbraid.results.curves import CurvesResult

BLOCK = 1 << 18  # Rows that are worked on at once.


@dataclass(frozen=True)
class Rows:
    """A caller's columns. Dates in x are seconds since 1970, and a row not to show has NaN."""

    y: Array
    """For each unit of exposure or each trial, where there are `sizes`."""
    x: Array
    """Where there is no one x, y again."""
    counts: Array | None = None
    group: Column | None = None
    label: Column | None = None
    sizes: Array | None = None
    """Exposures or trials. Without them, each row has the fit's typical size."""
    covariates: dict[str, Column] | None = None
    """Of a fit that has several, by their names in it."""
    is_preview: bool = False

    def block(self, rows: slice) -> Self:
        """Of rows without groups, labels or covariates."""
        counts, sizes = (None if own is None else own[rows] for own in (self.counts, self.sizes))
        return replace(self, y=self.y[rows], x=self.x[rows], counts=counts, sizes=sizes)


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
    names = ["x", "y"] if isinstance(fit, CurvesResult) else ["y"]
    if len(columns) != len(names) or isinstance(columns[0], str | Path):
        message = f"This fit is drawn over the values of {' and '.join(names)}."
        remedy = "Give those, or no columns at all. A report's file goes in path=."
        raise InputError("wrong_columns", message, remedy)
    x = y = fit.read_y(columns[-1])
    covariates = _covariates(fit, columns[0]) if isinstance(fit, CurvesResult) else None
    if covariates:
        require_same_length(y=y, x=np.asarray(next(iter(covariates.values()))))
    if isinstance(fit, RegressionResult) and covariates:
        (x, is_time), covariates = read_column(covariates[fit.x_name], "x"), None
        fit.in_range(as_x(x[np.isfinite(x)][:1], is_time))  # Refuses x of the wrong type.
    given = {"sample_weight": sample_weight, "exposure": exposure, "trials": trials}
    numbers = {name: read_numbers(own, name) for name, own in given.items() if own is not None}
    require_same_length(y=y, x=x, **numbers)
    counts = numbers.pop("sample_weight", None)
    if not numbers and (fit.exposure_name or fit.trials_name):
        role = "exposure" if fit.exposure_name else "trials"
        message = f"This fit was made with {role}, so its rows need them too."
        raise InputError("missing_column", message, f"Give {role}=.", field=role)
    if (sizes := fit.parameters.family.checked(y, **numbers)) is not None:
        y = y / sizes
    if counts is not None:
        y, counts = np.where(counts > 0, y.T, np.nan).T, np.nan_to_num(counts)
    return Rows(opened(fit, y), x, counts, group, label, sizes, covariates)


def _covariates(fit: CurvesResult, x: Column) -> dict[str, Column]:
    """As the fit finds them: by name, or else in order."""
    named, names = named_columns(x, "x"), [axis.name for axis in fit.parameters.axes]
    if named.keys() >= set(names):
        return {name: named[name] for name in names}
    fit.predict(x)  # Refuses columns that are not the fit's.
    return dict(zip(names, named.values(), strict=True))


def opened(fit: Result, y: Array) -> Array:
    """Angles on the fit's opened circle; other values as they are."""
    return fit.parameters.family.scale.forward(y) if fit.settings.period else y


def as_x(numbers: Array, is_time: bool) -> Column:
    return to_dates(numbers) if is_time else numbers

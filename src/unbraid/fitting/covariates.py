"""Several covariates, or one category: reading them, and refusing those that cannot be fitted."""

from itertools import combinations

import numpy as np

from unbraid import arrays
from unbraid.arrays import Array, Column
from unbraid.errors import InputError, LimitError
from unbraid.model.axis import Axis
from unbraid.options import MAX_COVARIATES, RegressionOptions

_MOST_LEVELS = 200  # Each is a coefficient of every component.
_ROWS_PER_LEVEL = 2  # A category with fewer, on average, is an id.
_ROWS_PER_COEFFICIENT = 2  # With fewer, a surface could pass through any rows.
_SAME = 1 - 1e-9  # The correlation of a column with its copy in other units.
_PROBED = 5000  # Rows in which copies are sought.


def read_x(x: Column, options: RegressionOptions) -> tuple[Array, tuple[Axis, ...]]:
    """(n,) for one column of numbers or dates, and otherwise (n, covariates); and their axes,
    whose ranges are yet to be set. NaN is a missing value."""
    named = arrays.named_columns(x, "x")
    if not 0 < len(named) <= MAX_COVARIATES:
        message = f"x has {len(named):,} columns; a fit takes 1 to {MAX_COVARIATES}."
        raise LimitError("too_many_columns", message, "Choose those that matter.", field="x")
    for option in ("linear", "shared", "categorical", "weights_on"):
        if unknown := [name for name in getattr(options, option) or () if name not in named]:
            message = f"{option} names {unknown[0]!r}, which is not in x."
            remedy = f"Use: {', '.join(named)}."
            raise InputError("unknown_column", message, remedy, field=option, column=unknown[0])
    values, axes = [], []
    for name, column in named.items():
        field = "x" if len(named) == 1 else name
        if name in (options.categorical or ()) or arrays.is_category(column, field):
            codes, levels = arrays.read_categories(column, field)
            values.append(np.where(codes < 0, np.nan, codes))
            axes.append(Axis(0, 1, name=name, levels=tuple(levels) or ("",)))
        else:
            numbers, is_time = arrays.read_column(column, field)
            arrays.require_finite(numbers, field)
            values.append(numbers)
            axes.append(Axis(0, 1, is_time, name=name))
    if len(values) == 1 and not axes[0].levels:
        return values[0], tuple(axes)
    arrays.require_same_length(**dict(zip(named, values, strict=True)))
    return np.transpose(values), tuple(axes)


def check_covariates(
    x: Array, axes: tuple[Axis, ...], rows: float, options: RegressionOptions
) -> None:
    """Of complete rows (n, covariates)."""
    for option, is_set in (
        ("method", options.method != "likelihood"),
        ("bootstrap", options.bootstrap),
    ):
        if is_set:
            message = f"{option}={getattr(options, option)!r} needs one column of numbers as x."
            raise InputError("invalid_option", message, "Leave it out.", field=option)

    def refuse(code: str, axis: Axis, fault: str, remedy: str = "Leave it out.") -> None:
        raise InputError(
            code, f"Covariate {axis.name!r} {fault}.", remedy, field="x", column=axis.name
        )

    for axis, column in zip(axes, x.T, strict=True):
        if np.ptp(column) == 0:
            refuse("constant_column", axis, "has the same value in every row")
        if len(axis.levels) > min(_MOST_LEVELS, rows / _ROWS_PER_LEVEL):
            fault = f"has {len(axis.levels):,} levels in {rows:,.0f} rows, like an id"
            refuse("too_many_levels", axis, fault, "Leave it out, or give it as group.")
    few = x[:: len(x) // _PROBED + 1]
    for (j, first), (k, second) in combinations(enumerate(axes), 2):
        if first.levels and second.levels:
            pairs = np.unique(few[:, j] * len(second.levels) + few[:, k])
            is_copy = len(pairs) == len(first.levels) == len(second.levels)
        else:
            is_copy = (
                np.ptp(few[:, [j, k]], axis=0).all()
                and np.abs(np.corrcoef(few[:, [j, k]].T)).min() > _SAME
            )
        if is_copy:
            refuse("duplicate_column", second, f"says the same as {first.name!r}")
    size = 1 + sum(max(len(axis.levels) - 1, 1) for axis in axes)
    if rows < (needed := _ROWS_PER_COEFFICIENT * size * (options.n_components or 1)):
        message = f"There are {rows:,.0f} complete rows; these covariates need at least {needed:,}."
        raise InputError("too_few_rows", message, "Give more rows, or fewer covariates.", field="x")

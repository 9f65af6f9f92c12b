"""The two functions that fit a model."""

from typing import Any

from unbraid.arrays import Column
from unbraid.core.progress import Progress, silent
from unbraid.core.sample import prepare
from unbraid.errors import InputError
from unbraid.options import Method, MixtureOptions, Noise, RegressionOptions
from unbraid.results import MixtureFit, RegressionFit


def fit_regression(
    x: Column,
    y: Column,
    n_components: int | None = None,
    method: Method = "likelihood",
    noise: Noise = "auto",
    sample_weight: Column | None = None,
    *,
    group: Column | None = None,
    label: Column | None = None,
    progress: Progress = silent,
    **options: Any,
) -> RegressionFit:
    """Find the curves behind unlabelled (x, y) rows.

    x may hold dates. `sample_weight` counts rows, rows with the same `group` share a curve, and
    `label` names the curve of the rows where it is not blank. `RegressionOptions` lists the
    other options. Raises `InputError`, a `ValueError`, for input that cannot be fitted.
    """
    from unbraid.core.regression import fit_curves  # scipy loads on first use.

    if x is None:
        raise InputError("missing_column", "x is None.", "Give x, or use fit_mixture.", field="x")
    chosen = RegressionOptions.parse(
        n_components=n_components, method=method, noise=noise, **options
    )
    fit = fit_curves(prepare(chosen, y, x, sample_weight, group, label), chosen, progress)
    return fit.model_copy(update={"x_name": _name(x, "x"), "y_name": _name(y, "y")})


def fit_mixture(
    y: Column,
    n_components: int | None = None,
    method: Method = "likelihood",
    sample_weight: Column | None = None,
    *,
    group: Column | None = None,
    label: Column | None = None,
    progress: Progress = silent,
    **options: Any,
) -> MixtureFit:
    """Find the groups, of any shape, in one column.

    The arguments are those of `fit_regression`; `MixtureOptions` lists the other options.
    """
    from unbraid.core.mixture import fit_groups

    chosen = MixtureOptions.parse(n_components=n_components, method=method, **options)
    fit = fit_groups(prepare(chosen, y, None, sample_weight, group, label), chosen, progress)
    return fit.model_copy(update={"y_name": _name(y, "y")})


def _name(column: Column, default: str) -> str:
    """The name that a data frame's column carries."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else default

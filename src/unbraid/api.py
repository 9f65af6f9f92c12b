"""The two functions that fit a model."""

from dataclasses import replace
from typing import Any

from unbraid.arrays import Column, named_columns
from unbraid.censoring import with_typed_limits
from unbraid.errors import InputError
from unbraid.fits import AdditiveFit, ColumnsFit, MixtureFit, RegressionFit
from unbraid.fitting.by_paper import paper_curves, paper_groups
from unbraid.fitting.columns.groups import estimate_columns
from unbraid.fitting.columns.table import prepare_table
from unbraid.fitting.curves import estimate_curves
from unbraid.fitting.frame import frames, screened
from unbraid.fitting.groups import estimate_groups
from unbraid.fitting.sample import prepare
from unbraid.fitting.weights import independent
from unbraid.frames import takes_data
from unbraid.options import FitOptions, Method, MixtureOptions, Noise, RegressionOptions
from unbraid.progress import Progress, part_of, silent, ticker
from unbraid.ranges import within_range
from unbraid.reporting.additive import additive_fields
from unbraid.reporting.columns import column_fields
from unbraid.reporting.curves import curve_fields
from unbraid.reporting.groups import group_fields
from unbraid.subsets.each import by_subset

_CURVE_TICKS, _GROUP_TICKS = 6, 2  # Rounds after which a fit is typically half done, per curve.
_COLUMN_TICKS = 40


@takes_data
@by_subset
@within_range
def fit_regression(
    x: Column,
    y: Column,
    n_components: int | range | tuple[int, int] | None = None,
    method: Method = "likelihood",
    noise: Noise = "auto",
    sample_weight: Column | None = None,
    *,
    group: Column | None = None,
    label: Column | None = None,
    exposure: Column | None = None,
    trials: Column | None = None,
    progress: Progress = silent,
    **options: Any,
) -> RegressionFit | AdditiveFit:
    """Find the curves behind unlabelled (x, y) rows.

    x is one covariate or several: numbers, dates and categories. With `data`, a data frame, any
    column may be given by its name. `sample_weight` counts rows, rows with the same `group` share
    a curve, and `label` names the curve of the rows where it is not blank. `RegressionOptions`
    lists the other options. Raises `InputError`, a `ValueError`, for input that cannot be fitted.
    With `by`, a column, the rows of each of its values are fitted apart, giving a `FitSet`.
    """
    if x is None:
        raise InputError("missing_column", "x is None.", "Give x, or use fit_mixture.", field="x")
    chosen = RegressionOptions.parse(
        n_components=n_components, method=method, noise=noise, **options
    )
    names = _names(y=y, exposure=exposure, trials=trials)
    y = named_columns(y, "y").get(names.get("y_name", ""), y)
    chosen = with_typed_limits(chosen, y)
    sample = independent(prepare(chosen, y, x, sample_weight, group, label, exposure, trials))
    fitting, resampling = _stages(progress, chosen)
    candidates = frames(sample, chosen)
    frame, inside = candidates[0], candidates[0].contains(sample)
    rows = sample if inside.all() else sample.select(inside)
    if chosen.method == "likelihood":
        halfway = _CURVE_TICKS * (chosen.n_components or _CURVE_TICKS)
        estimate, frame = estimate_curves(
            rows, candidates, chosen, ticker(fitting, "searching", halfway)
        )
    else:
        estimate = paper_curves(rows, frame, chosen, fitting)
    estimate = replace(estimate, order=chosen.order)
    if not frame.is_ordered:
        return AdditiveFit(**additive_fields(estimate, sample, frame, chosen) | names)
    fields = curve_fields(estimate, sample, frame, chosen, resampling)
    return RegressionFit(**fields | names, x_name=frame.axis.name)


@takes_data
@by_subset
@within_range
def fit_mixture(
    y: Column,
    n_components: int | range | tuple[int, int] | None = None,
    method: Method = "likelihood",
    sample_weight: Column | None = None,
    *,
    group: Column | None = None,
    label: Column | None = None,
    exposure: Column | None = None,
    trials: Column | None = None,
    progress: Progress = silent,
    **options: Any,
) -> MixtureFit | ColumnsFit:
    """Find the groups, of any shape, in one column, or in a 2-D array, data frame or dict of them.

    The arguments are those of `fit_regression`; `MixtureOptions` lists the other options.
    """
    chosen = MixtureOptions.parse(n_components=n_components, method=method, **options)
    columns = named_columns(y, "y")
    if len(columns) != 1:
        table = prepare_table(chosen, columns, sample_weight, group, label, exposure, trials)
        tick = ticker(_stages(progress, chosen)[0], "fitting", _COLUMN_TICKS)
        return ColumnsFit(**column_fields(estimate_columns(table, chosen, tick), table, chosen))
    names = _names(y=y, exposure=exposure, trials=trials)
    [y] = columns.values()
    chosen = with_typed_limits(chosen, y)
    sample = independent(prepare(chosen, y, None, sample_weight, group, label, exposure, trials))
    fitting, resampling = _stages(progress, chosen)
    column = screened(sample, chosen)
    if chosen.method == "likelihood":
        estimate = estimate_groups(sample, column, chosen, ticker(fitting, "fitting", _GROUP_TICKS))
    else:
        estimate = paper_groups(sample, column, chosen, fitting)
    estimate = replace(estimate, order=chosen.order)
    return MixtureFit(**group_fields(estimate, sample, column, chosen, resampling) | names)


def _stages(progress: Progress, options: FitOptions) -> tuple[Progress, Progress]:
    """For the fit, and for the bootstrap."""
    progress("preparing", 0.0)
    share = 0.1 if options.bootstrap else 1.0
    return part_of(progress, 0, share), part_of(progress, share, 1)


def _names(**given: Column | None) -> dict[str, str]:
    """The fields that hold these columns' names: those that they carry, or else their roles."""
    found = {role: named_columns(own, role) for role, own in given.items() if own is not None}
    return {f"{role}_name": next(iter(own)) for role, own in found.items() if len(own) == 1}

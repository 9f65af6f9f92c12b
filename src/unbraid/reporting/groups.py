"""The fields of a fit of groups in one column."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from unbraid.arrays import Array
from unbraid.diagnostics import warnings
from unbraid.diagnostics.overlap import overlaps
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.model.covariance import Layout, lengths, noise_loadings
from unbraid.model.families import Continuous
from unbraid.model.model import Model
from unbraid.model.shape import Atoms, normalise
from unbraid.options import MixtureOptions
from unbraid.progress import Progress
from unbraid.reporting.bootstrap import bootstrap
from unbraid.reporting.common import Report, Z, root_band
from unbraid.results.density import Density, DensityTable
from unbraid.results.mixture import CutPoint, HistogramPreview

_MOST_BARS = 200
_SUSPECT = 0.01  # The outlier score of a cell that may hold a stray.
_ZERO, _ONE = np.zeros(1), np.ones(1)  # The height and the spread of every group.


def group_fields(
    fitted: Estimate, sample: Sample, column: Screened, options: MixtureOptions, progress: Progress
) -> dict[str, Any]:
    report = Report(*fitted.in_order(), sample, options)
    model, family, root = report.model, report.model.family, report.root
    noises = [model.noise(k) for k in range(model.count)]
    # Densities and means have their errors on the scale of the link.
    grids = np.array(
        [density_grid(_as_recorded(model, noise), options.grid_size) for noise in noises]
    )
    held = report.posterior.data.y[report.posterior.outlier_score <= 0.5]
    cuts = (
        _cuts(model, np.unique(grids[:, ::3].clip(held.min(), held.max())))
        if model.count > 1
        else []
    )
    places = np.array([y for y, _, _ in cuts])

    def means_of(model: Model) -> Array:
        return np.hstack([family.mean(_ZERO, _ONE, model.noise(k)) for k in range(model.count)])

    def root_densities(model: Model) -> Array:
        return np.exp(
            [_as_recorded(model, model.noise(k)).log_pdf(y) / 2 for k, y in enumerate(grids)]
        )

    def quantities(noise: Atoms, k: int) -> Array:
        logs = _as_recorded(model, noise).log_pdf(np.r_[grids[k], places])
        return np.asarray(
            np.r_[
                family.link(family.mean(_ZERO, _ONE, noise)),
                np.exp(logs[: len(grids[k])] / 2),
                logs[len(grids[k]) :],
            ]
        )

    means, density = means_of(model), root_densities(model) ** 2
    errors = intervals = of_cuts = simultaneous = resamples = None
    if root is not None:
        loadings = np.array(
            [noise_loadings(model, root, k, partial(quantities, k=k)) for k in range(model.count)]
        )
        errors = lengths(loadings[:, 1 : 1 + options.grid_size])
        of_cuts = loadings[:, 1 + options.grid_size :]
        of_cuts = of_cuts + root[[block.start for block in Layout(model).weights]][:, None]
        freedom = np.maximum(report.posterior.responsibilities @ report.posterior.data.draws - 1, 1)
        reach = stdtrit(freedom, 0.975) * lengths(loadings[:, 0]) * np.sqrt(1 + 1 / freedom)
        intervals = family.inverse(family.link(means)[:, None] + np.outer(reach, [-1, 1]))
    y = family.inverse(grids)

    def table(errors: Array | None, width: Array | float = Z) -> DensityTable:
        band = () if errors is None else root_band(density, errors, width)
        sides = {
            name: (side * family.slope(y)).T
            for name, side in zip(("values", "lower", "upper"), (density, *band), strict=False)
        }
        return DensityTable(grid=y.T, **sides)

    if options.bootstrap:
        resamples = bootstrap(fitted, report.order, root_densities, options.bootstrap, progress)
        errors = np.maximum(resamples.errors, 0 if errors is None else errors)
        intervals = resamples.intervals(means_of) if intervals is None else intervals
        # A refit keeps its pieces, so it cannot show what they miss in the tails.
        even = np.maximum(errors, errors.mean(axis=1, keepdims=True))
        widths = np.quantile(resamples.maxima(resamples.errors), 0.95, axis=0, method="weibull")
        simultaneous = table(even, np.maximum(widths, Z)[:, None])
    closeness = overlaps(report.posterior, None)
    doubts = [warnings.not_separated(*pair) for pair in report.blurred(closeness)]
    closest = report.separation(closeness)
    return report.fields(_strays(report, column), doubts, resamples) | {
        "means": means,
        "mean_intervals": intervals,
        "components": [Density.of(report.in_own_units(noise)) for noise in noises],
        "densities": table(errors),
        "simultaneous_densities": simultaneous,
        "cut_points": [
            _cut_point(model, *cut, None if of_cuts is None else of_cuts[:, i])
            for i, cut in enumerate(cuts)
        ],
        "y_range": (column.low, column.high),
        "separation": closest and closest[0],
        "preview": _preview(report, column),
    }


def _as_recorded(model: Model, noise: Atoms) -> Atoms:
    """Counts are shown with the blur of counting."""
    family = model.family
    return (
        noise if isinstance(family, Continuous) else noise.moved(blur=family.grain(noise.positions))
    )


def density_grid(atoms: Atoms, size: int) -> Array:
    """Points across a density, closer together where its atoms are narrow."""
    marks = np.sort(atoms.positions + np.outer(np.linspace(-4, 4, 9), atoms.sigmas), axis=None)
    along = (np.linspace(0, 1, len(marks)) + (marks - marks[0]) / np.ptp(marks)) / 2
    return np.interp(np.linspace(0, 1, size), along, marks)


def _log_joint(model: Model, y: Array) -> Array:
    family, noises = model.family, map(model.noise, range(model.count))
    if isinstance(family, Continuous):
        logs = [noise.log_pdf(y) for noise in noises]
    else:  # At the typical size, and between whole counts too.
        sizes = np.full(len(y), family.typical_size)
        data = family.read(sizes * family.inverse(y), sizes, sizes)
        kernels = (
            (n, family.kernel(data, 0.0, n.positions[:, None], n.sigmas[:, None])) for n in noises
        )
        logs = [normalise(kernel.log + noise.log_masses[:, None])[1] for noise, kernel in kernels]
    return np.asarray(np.log(model.weights)[:, None] + logs)


def _cuts(model: Model, y: Array) -> list[tuple[float, int, int]]:
    """Where the likeliest group changes along the ascending points y, and from which to which."""
    likeliest, cuts = _log_joint(model, y).argmax(axis=0), []
    for i in np.flatnonzero(np.diff(likeliest)):
        below, above = likeliest[i : i + 2].tolist()
        between = np.linspace(y[i], y[i + 1], 60)
        logs = _log_joint(model, between)
        cuts.append((float(np.interp(0, logs[above] - logs[below], between)), below, above))
    return cuts


def _cut_point(model: Model, y: float, below: int, above: int, loadings: Array | None) -> CutPoint:
    """Its standard error is that of the log odds there, over their slope."""
    interval, step = None, 1e-7
    if loadings is not None:
        logs = _log_joint(model, np.array([y - step, y + step]))
        slope = abs(np.diff(logs[above] - logs[below])[0]) / (2 * step)
        reach = min(Z * lengths(loadings[above] - loadings[below]) / (slope + 1e-300), 10.0)
        interval = model.family.inverse(y + reach * np.array([-1, 1])).tolist()
    return CutPoint(
        y=model.family.inverse(np.array(y)), below=below, above=above, interval=interval
    )


def _strays(report: Report, column: Screened) -> float:
    """Row by row, among those that were screened out or lie in a suspect cell."""
    sample, posterior, family = report.sample, report.posterior, report.model.family
    data, y = posterior.data, report.sample.y
    suspects = (y < column.low) | (y > column.high)
    if (
        sample.group is not None
        or sample.label is not None
        or data.lower is None
        or data.upper is None
    ):
        return report.estimate.totals.strays + report.strays_among(sample.select(suspects))
    is_suspect = np.r_[False, posterior.outlier_score > _SUSPECT, False]
    for start, stop in np.flatnonzero(np.diff(is_suspect)).reshape(-1, 2):
        low, high = family.inverse(
            np.array([data.lower[start] - 1e-9, data.upper[stop - 1] + 1e-9])
        )
        suspects |= (low <= y) & (y <= high)
    return report.strays_among(sample.select(suspects))


def _preview(report: Report, column: Screened) -> HistogramPreview:
    """Bars that show the narrowest group, even on the fit's scale and in whole steps."""
    model, family = report.model, report.model.family
    if (sizes := report.sample.sizes) is not None:
        column = Screened.of(report.sample.y / sizes, report.sample.counts)
    ends = np.array([column.low, column.high])
    step = family.step if isinstance(family, Continuous) else float(sizes is None)
    is_even = family.scale.name == "linear" or (
        family.kind != "continuous" and column.high < _MOST_BARS
    )
    links = (
        report.posterior.data.y[[0, -1]]
        if family.scale.name != "linear"
        else (ends - family.centre) / family.unit
    )
    narrowest, fewest = min(model.noise(k).sd for k in range(model.count)), np.cbrt(column.size)
    wanted = np.ptp(links) * fewest / (3 * narrowest)
    bars = int(np.clip(wanted, 2.5 * fewest, min(3 * np.sqrt(column.size), _MOST_BARS)))
    if step and is_even:
        width = step * np.ceil(np.ptp(ends) / bars / step - 1e-6)
        edges = ends[0] - step / 2 + width * np.arange(int((np.ptp(ends) + step / 2) / width) + 2)
    else:
        edges = (
            np.linspace(ends[0], ends[1], bars + 1)
            if is_even
            else family.inverse(np.linspace(links.min(), links.max(), bars + 1))
        )
        if step:
            edges = np.unique(
                np.r_[edges[0], ends[0] + step * (np.round((edges[1:] - ends[0]) / step) + 0.5)]
            )
    ranks = np.r_[0, column.values.searchsorted(edges[1:-1]), len(column.values)]
    counts = column.count(ranks[:-1], ranks[1:]) * report.sample.design_effect
    return HistogramPreview(edges=edges, counts=counts.round(6))

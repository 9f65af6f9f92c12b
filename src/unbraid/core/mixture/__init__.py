"""Groups in one column, by either method: estimate, measure the uncertainty, check, and report."""

import numpy as np

from unbraid.arrays import Array
from unbraid.core import warnings
from unbraid.core.mixture import checks
from unbraid.core.mixture.bootstrap import by_bootstrap
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.problem import Problem
from unbraid.core.mixture.uncertainty import Uncertainty, band, by_delta_method, grid_of
from unbraid.core.progress import Progress, part_of
from unbraid.core.sample import Sample
from unbraid.core.screening import Screened, screen
from unbraid.options import MixtureOptions
from unbraid.results.density import Background, DensityTable
from unbraid.results.diagnostics import Settings
from unbraid.results.mixture import HistogramPreview, MixtureFit

_MOST_BARS = 200


def fit_groups(sample: Sample, options: MixtureOptions, progress: Progress) -> MixtureFit:
    progress("preparing", 0.0)
    column = screen(sample.y, sample.counts)
    problem = Problem.of(sample, column, options)
    progress("fitting", 0.02)
    estimate = problem.estimate(options.n_components, lambda: progress("fitting", 0.02))
    grids = np.array([grid_of(component, options.grid_size) for component in estimate.components])
    errors = _uncertainty(estimate, problem, grids, options.bootstrap, part_of(progress, 0.05, 1))

    strays = round(sample.size - problem.histogram.size + estimate.strays)
    found = [warnings.missing_values(sample.dropped)] if sample.dropped else []
    found += [warnings.outliers(strays)] if strays else []
    found += checks.doubts(estimate, problem, chosen=options.n_components is None)
    order, centre, scale = estimate.heaviest_first, problem.cells.centre, problem.cells.scale
    estimate, grids, errors = (
        estimate.reordered(order),
        grids[order],
        errors and errors.reordered(order),
    )
    components = [component.transformed(centre, scale) for component in estimate.components]
    ends = (np.array([column.low, column.high]) - centre) / scale
    pointwise, simultaneous = _tables(estimate.pdf_on(grids), centre + scale * grids, scale, errors)
    return MixtureFit(
        method=options.method,
        n_components=len(order),
        weights=estimate.weights,
        weight_intervals=errors and errors.weights,
        means=centre + scale * estimate.means,
        mean_intervals=errors and centre + scale * errors.means,
        components=components,
        densities=pointwise,
        simultaneous_densities=simultaneous,
        cut_points=checks.cut_points(estimate, np.unique(grids[:, ::3].clip(*ends)), centre, scale),
        names=[sample.label_names[k] if k < len(sample.label_names) else None for k in order],
        n_rows=sample.size,
        y_range=(column.low, column.high),
        # Screened rows are far enough to be flagged at any weight, so they add none.
        background=Background(
            rows=strays,
            weight=(estimate.strays + 0.1) / (column.size + 1),
            centre=centre,
            scale=column.high - column.low,
        ),
        separation=checks.separation(estimate, problem),
        candidates=estimate.candidates,
        warnings=found,
        settings=_settings(estimate, problem, options),
        convergence=estimate.convergence,
        preview=_preview(
            column, problem.resolution, scale * min(c.sd for c in estimate.components)
        ),
    )


def _uncertainty(
    estimate: GroupEstimate, problem: Problem, grids: Array, resamples: int, progress: Progress
) -> Uncertainty | None:
    """Refits keep each group's form, so they only widen the delta method's allowance for that."""
    analytic = by_delta_method(estimate, problem, grids) if estimate.shapes else None
    if not resamples:
        return analytic
    resampled = by_bootstrap(estimate, problem, grids, resamples, progress)
    return resampled.at_least(analytic) if analytic else resampled


def _tables(
    pdf: Array, grids: Array, scale: float, errors: Uncertainty | None
) -> tuple[DensityTable, DensityTable | None]:
    """The densities with their pointwise bands, and with the bootstrap's simultaneous ones."""

    def table(lower: Array | None = None, upper: Array | None = None) -> DensityTable:
        low, high = (None if side is None else side.T / scale for side in (lower, upper))
        return DensityTable(grid=grids.T, values=pdf.T / scale, lower=low, upper=high)

    if errors is None:
        return table(), None
    pointwise = table(*band(pdf, errors.root_errors))
    if errors.simultaneous is None:
        return pointwise, None
    return pointwise, table(*band(pdf, errors.root_errors, errors.simultaneous))


def _settings(estimate: GroupEstimate, problem: Problem, options: MixtureOptions) -> Settings:
    scale = problem.cells.scale
    if estimate.tuning:
        settings = Settings(**vars(estimate.tuning), resolution=problem.resolution)
    else:
        finest = scale * min(component.sigmas.min() for component in estimate.components)
        settings = Settings(sigma=options.sigma or finest, resolution=problem.resolution)
    return settings.model_copy(update={"bootstrap": options.bootstrap})


def _preview(column: Screened, resolution: float, narrowest: float) -> HistogramPreview:
    """Bars that show the narrowest group. Each holds the same number of rounded values."""
    span, fewest = column.high - column.low, np.cbrt(column.size)
    wanted = span / (3 * narrowest / fewest)
    bars = int(np.clip(wanted, 2.5 * fewest, min(3 * np.sqrt(column.size), _MOST_BARS)))
    if resolution:
        width = resolution * np.ceil(span / bars / resolution - 1e-6)
        steps = np.arange(int((span + resolution / 2) / width) + 2)
        edges = column.low - resolution / 2 + width * steps
    else:
        edges = np.linspace(column.low, column.high, bars + 1)
    ranks = np.r_[0, column.values.searchsorted(edges[1:-1]), len(column.values)]
    counts = np.diff(ranks if column.cumulative is None else column.cumulative[ranks])
    return HistogramPreview(edges=edges, counts=counts)

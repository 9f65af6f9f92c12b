"""Mixed regression by either method: estimate, optionally bootstrap, check, and report."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array, to_dates
from unbraid.core.by_paper import candidates, densities
from unbraid.core.progress import Progress, part_of, silent
from unbraid.core.regression.bootstrap import Refit, with_bootstrap
from unbraid.core.regression.estimate import CurveEstimate
from unbraid.core.regression.gather import gather
from unbraid.core.regression.likelihood import estimate_by_likelihood
from unbraid.core.regression.likelihood.climb import climb
from unbraid.core.regression.likelihood.export import on_grid
from unbraid.core.regression.likelihood.model import State
from unbraid.core.regression.result import regression_fit
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.sample import Sample
from unbraid.core.screening import screen
from unbraid.options import RegressionOptions
from unbraid.paper import estimate_curves
from unbraid.results import RegressionFit
from unbraid.results.diagnostics import Convergence, Settings

_Method = tuple[CurveEstimate, Rows, Refit]
_PROBED_ROWS = 50_000  # Enough to see how y is rounded.


def fit_curves(sample: Sample, options: RegressionOptions, progress: Progress) -> RegressionFit:
    progress("preparing", 0.0)
    frame, share = Frame.of(sample), 0.1 if options.bootstrap else 1.0
    method = _by_likelihood if options.method == "likelihood" else _by_minimum_distance
    estimate, rows, refit = method(sample, frame, options, part_of(progress, 0, share))
    if options.bootstrap:
        rest = part_of(progress, share, 1)
        estimate = with_bootstrap(estimate, rows, refit, options.bootstrap, rest)
    return regression_fit(estimate, sample, frame, rows, options)


def _by_likelihood(
    sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> _Method:
    estimate, state = estimate_by_likelihood(sample, frame, options, progress)

    def refit(rows: Rows) -> tuple[Array, Array]:
        problem = replace(state.problem, rows=rows, tick=lambda: None)
        refitted = climb(State(problem, state.model), 2)
        heights = on_grid(refitted, frame.standard_x(estimate.grid))[0]
        return frame.original_y(heights.T), refitted.model.weights

    return estimate, state.problem.rows, refit


def _by_minimum_distance(
    sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> _Method:
    inside = frame.contains(sample)
    kept = sample if inside.all() else sample.select(inside)
    assert kept.x is not None
    rounding = _rounding(kept)
    found = estimate_curves(kept.x, kept.y, kept.counts, rounding, options, progress)
    model, mixture = found.model, found.model.mixture
    noise = "shared" if model.shared else "separate"
    chosen = {
        **vars(mixture.tuning),
        "noise": noise,
        "x0": model.x0,
        "x_bandwidth": found.x_bandwidth,
    }
    fixed = options.model_copy(update={**chosen, "n_components": len(mixture.weights)})
    chosen["x0"] = to_dates(model.x0).item() if sample.x_is_time else model.x0
    estimate = CurveEstimate(
        grid=found.grid,
        curves=found.heights,
        weights=mixture.weights,
        noises=densities(model.noises, mixture.tuning.sigma),
        settings=Settings(
            **chosen, resolution=rounding, varying_weights=False, varying_spread=False
        ),
        convergence=Convergence(converged=True, iterations=found.rounds, residual=0),
        candidates=candidates(found.scores),
    )

    def refit(rows: Rows) -> tuple[Array, Array]:
        x, y = frame.original_x(rows.x), frame.original_y(rows.y)
        other = estimate_curves(x, y, rows.counts, rounding, fixed, silent)
        curves = [np.interp(found.grid, other.grid, curve) for curve in other.heights.T]
        return np.transpose(curves), other.model.mixture.weights

    return estimate, gather(sample, frame), refit


def _rounding(sample: Sample) -> float:
    """The step to which y is rounded; 0 if it is not, or if it has two values only."""
    probe = sample.select(slice(None, None, 1 + len(sample.y) // _PROBED_ROWS))
    column = screen(probe.y, probe.counts)
    return column.resolution if column.resolution < 0.75 * (column.high - column.low) else 0.0

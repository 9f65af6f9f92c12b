"""Mixed regression by either method: estimate, optionally bootstrap, check, and report."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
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
from unbraid.options import PAPER_ONLY, RegressionOptions
from unbraid.results import RegressionFit

_Method = tuple[CurveEstimate, Rows, Refit]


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
    from unbraid.core.paper import estimate_curves  # It imports this package's `estimate`.

    inside = frame.contains(sample)
    estimate = estimate_curves(sample if inside.all() else sample.select(inside), options, progress)
    chosen = estimate.settings.model_dump(include={"sigma", "noise", *PAPER_ONLY})
    fixed = options.model_copy(update={**chosen, "n_components": len(estimate.weights)})

    def refit(rows: Rows) -> tuple[Array, Array]:
        drawn = Sample(frame.original_y(rows.y), frame.original_x(rows.x), rows.counts)
        other = estimate_curves(drawn, fixed, silent)
        curves = [np.interp(estimate.grid, other.grid, curve) for curve in other.curves.T]
        return np.transpose(curves), other.weights

    return estimate, gather(sample, frame), refit

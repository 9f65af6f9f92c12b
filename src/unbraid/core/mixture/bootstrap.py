"""Uncertainty by refitting resampled rows, matched to the fit's labels."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.problem import Problem
from unbraid.core.mixture.uncertainty import Uncertainty
from unbraid.core.progress import Progress


def by_bootstrap(
    estimate: GroupEstimate, problem: Problem, grids: Array, resamples: int, progress: Progress
) -> Uncertainty:
    """Percentile intervals, and pointwise and simultaneous bands at `grids` (K, points)."""
    rng = np.random.default_rng(0)
    roots = np.sqrt(estimate.pdf_on(grids))
    refits = []
    for done in range(resamples):
        progress("bootstrap", done / resamples)
        refits.append(_matched(problem.resampled(rng).refit(estimate), roots, grids))
    deviations = np.sqrt([refit.pdf_on(grids) for refit in refits]) - roots
    errors = np.sqrt(np.mean(deviations**2, axis=0))
    # Refits keep their form and have no rows where the data have none. So allow everywhere for
    # the error of a histogram whose bins are one sd wide at the peak, and narrower in the tails.
    widths = np.array([component.sd for component in estimate.components])
    least = 0.5 / np.sqrt(problem.histogram.size * estimate.weights * widths)[:, None]
    largest = np.abs(deviations / np.maximum(errors, least / 4)).max(axis=2)
    least = least * (2.2 - 1.2 * roots / roots.max(axis=1, keepdims=True))
    return Uncertainty(
        weights=_interval(estimate.weights, [refit.weights for refit in refits]),
        means=_interval(estimate.means, [refit.means for refit in refits]),
        root_errors=np.maximum(errors, least),
        simultaneous=np.maximum(np.quantile(largest, 0.95, axis=0), 1.96)[:, None],
    )


def _matched(refit: GroupEstimate, roots: Array, grids: Array) -> GroupEstimate:
    """`refit` in the order whose densities are nearest to the fit's, in Hellinger distance."""
    others = np.sqrt([component.pdf(grids) for component in refit.components])
    affinities = np.trapezoid(others * roots, grids[None], axis=2)
    return refit.reordered(linear_sum_assignment(-affinities.T)[1])


def _interval(fitted: Array, draws: list[Array]) -> Array:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    return np.column_stack([np.minimum(lower, fitted), np.maximum(upper, fitted)])

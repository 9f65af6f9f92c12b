"""The optional bootstrap, for simultaneous bands. Each refit is matched to the fit's labels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array
from unbraid.core.progress import Progress
from unbraid.core.regression.estimate import CurveEstimate, Uncertainty
from unbraid.core.regression.rows import Rows

Refit = Callable[[Rows], tuple[Array, Array]]  # Curves (points, K) on the fit's grid, and weights.


def with_bootstrap(
    estimate: CurveEstimate, rows: Rows, refit: Refit, resamples: int, progress: Progress
) -> CurveEstimate:
    rng = np.random.default_rng(0)
    shifts, weights = [], []
    for done in range(resamples):
        progress("bootstrap", done / resamples)
        curves, shares = refit(_resample(rows, rng))
        distances = np.abs(estimate.curves[:, :, None] - curves[:, None]).mean(axis=0)
        order = linear_sum_assignment(distances)[1]
        shifts.append(curves[:, order] - estimate.curves)
        weights.append(shares[order])
    errors = np.sqrt(np.mean(np.square(shifts), axis=0)) + 1e-12 * estimate.settings.sigma
    intervals = np.quantile(weights, [0.025, 0.975], axis=0).T
    known = estimate.uncertainty or Uncertainty(errors, intervals)
    # The model's own errors also allow for the bias of smoothing, which resampling cannot see.
    uncertainty = replace(
        known, errors=np.maximum(known.errors, errors), maxima=(np.abs(shifts) / errors).max(axis=1)
    )
    settings = estimate.settings.model_copy(update={"bootstrap": resamples})
    return replace(estimate, uncertainty=uncertainty, settings=settings)


def _resample(rows: Rows, rng: np.random.Generator) -> Rows:
    """Rows drawn with replacement; whole groups, if there are groups."""
    if rows.group is None:
        counts = rng.multinomial(round(rows.size), rows.counts / rows.size).astype(np.float64)
        return rows.select(np.flatnonzero(counts), counts[counts > 0])
    groups = rows.group.max() + 1
    draws = rng.multinomial(groups, np.full(groups, 1 / groups))[rows.group]
    kept = np.repeat(np.arange(len(draws)), draws)
    copy = np.arange(len(kept)) - kept.searchsorted(kept)
    group = np.unique_inverse(rows.group[kept] + copy * groups).inverse_indices
    return replace(rows.select(kept, rows.counts[kept]), group=group)

"""Where each curve has rows, and how far apart two components are."""

from itertools import combinations

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.model.model import Posterior
from unbraid.model.shape import Atoms

MOST_OVERLAP = 0.3  # Two equal Gaussians overlap this much at 2 standard deviations: one peak.
_MISSED_ROWS = 5  # A curve's range ends early only if its weight would have put this many beyond.
_APART = 0.9  # The quantile of two curves' gap that is reported: the very widest may be a fluke.


def support(posterior: Posterior) -> Array:
    """(K, 2) the range of x, in standard units, in which each curve has data."""
    data, model = posterior.data, posterior.model
    assert data.x is not None
    ends = np.tile([0.0, 1.0], (model.count, 1))
    for k, shares in enumerate(posterior.responsibilities):
        is_usual = posterior.weights[k] > model.weights[k] / 2
        own = np.flatnonzero((shares > 0.5) | (is_usual & (shares > 0.05)))
        if len(own):
            beyond = np.array([data.counts[: own[0]].sum(), data.counts[own[-1] + 1 :].sum()])
            is_cut = (beyond * model.weights[k] > _MISSED_ROWS) | (model.log_weights is not None)
            ends[k, is_cut] = data.x[own[[0, -1]]][is_cut]
    slack = 1e-9  # Rounding must not put a row outside its own curve's range.
    return np.asarray(np.clip(ends + np.array([-slack, slack]), 0, 1))


def together(posterior: Posterior, ends: Array | None, j: int, k: int) -> Mask:
    """The rows at which both components have data."""
    x = posterior.data.x
    if x is None or ends is None:
        return np.ones(len(posterior.data), dtype=bool)
    return np.asarray((ends[[j, k], 0].max() <= x) & (x <= ends[[j, k], 1].min()))


def overlaps(posterior: Posterior, ends: Array | None) -> dict[tuple[int, int], tuple[int, float]]:
    """For each pair that shares some x: a row where it is well apart, which is the x0 of the
    paper's Assumption 1, and the share of the lighter density that lies under the other there."""
    found, model = {}, posterior.model
    weights = np.broadcast_to(posterior.weights, posterior.mass.shape)
    for pair in combinations(range(model.count), 2):
        if len(rows := np.flatnonzero(together(posterior, ends, *pair))):
            rows = rows[np.argsort(np.abs(posterior.gaps(*pair)[rows]))]
            running = posterior.data.counts[rows].cumsum()
            row = int(rows[running.searchsorted(_APART * running[-1])])
            parts = [posterior.densities_at(row)[k] for k in pair]
            found[pair] = row, _overlap(parts, weights[pair, row])
    return found


def _overlap(parts: list[Atoms], weights: Array) -> float:
    y = np.union1d(parts[0].nodes, parts[1].nodes)
    common = np.min(
        [w * np.diff(part.cdf(y)) for w, part in zip(weights, parts, strict=True)], axis=0
    )
    return float(min(common.sum() / weights.min(), 1.0))

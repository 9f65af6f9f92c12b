"""What given curves, weights and noise make of the rows: the E-step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.core.regression.noise import Noise
from unbraid.core.regression.rows import Rows
from unbraid.results.density import Background
from unbraid.results.offsets import Offsets

# In standard units; the weight is fitted.
BACKGROUND = Background(rows=0, weight=0, centre=0, scale=0.8)


@dataclass(frozen=True)
class Expectation:
    """A model at the rows. Arrays are (K, n), or broadcast to that."""

    heights: Array
    weights: Array
    spread: Array
    residuals: Array  # In units of the spread.
    score: Array  # −f'/f
    precision: Array
    membership: Array  # Each column sums to the probability that its row is no stray.
    mass: Array  # Membership times the row's count.
    log_likelihood: float
    offsets: Offsets | None  # Already taken from the residuals.

    @classmethod
    def of(
        cls, rows: Rows, heights: Array, weights: Array, spread: Array, noise: Noise, stray: Array
    ) -> Self:
        """`stray` is the background's density at each row, times its odds."""
        residuals = (rows.y - heights) / spread
        offsets = None
        if rows.group is not None:
            centred, within = residuals - noise.means[:, None], noise.sds[:, None] ** 2
            offsets = Offsets.of(centred, rows.group, rows.counts, noise.between, within)
            residuals = residuals - offsets.means.take(rows.group, axis=1)
        density, score, precision = noise.evaluate(residuals)
        membership, log_likelihood = _memberships(rows, density / spread, weights, stray, offsets)
        mass = membership * rows.counts
        return cls(
            heights,
            weights,
            spread,
            residuals,
            score,
            precision,
            membership,
            mass,
            log_likelihood,
            offsets,
        )


def exchanged(table: Array, pair: tuple[int, int], stretch: Mask) -> Array:
    """A (K, n) table in which two curves have exchanged a stretch of rows."""
    order = np.arange(len(table))
    order[list(pair)] = pair[::-1]
    return np.where(stretch, table[order], table)


def _memberships(
    rows: Rows, density: Array, weights: Array, stray: Array, offsets: Offsets | None
) -> tuple[Array, float]:
    """Bayes' rule, within what labels and groups allow."""
    if rows.label is not None:
        allowed = (rows.label < 0) | (rows.label == np.arange(len(density))[:, None])
        weights = np.where(allowed, weights, 1e-200 * weights)
        stray = stray if rows.group is not None else stray * weights.sum(axis=0)
    if rows.group is None or offsets is None:
        joint = density * weights
        total = joint.sum(axis=0) + stray
        return joint / total, float(rows.counts @ np.log(total))
    evidence = density + stray
    logs = rows.counts * np.log(evidence) + rows.votes * np.log(weights)
    if rows.label is not None:
        logs = np.where(allowed, logs, -1e12)
    logs = np.array([np.bincount(rows.group, row) for row in logs]) + offsets.log_factors
    shares = np.exp(np.maximum(logs - (top := logs.max(axis=0)), -200))
    total = shares.sum(axis=0)
    membership = (shares / total).take(rows.group, axis=1) * (density / evidence)
    return membership, float(np.sum(top + np.log(total)))

"""What the rows reveal about the curves when their labels are unknown.

EM's own weights treat the labels as known, which overstates the information where curves overlap.
The final smoothness and all bands come from the joint information here instead.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.model import State
from unbraid.core.regression.likelihood.smooth import Quadratic


@dataclass(frozen=True)
class Information:
    """The quadratic in all curves' coefficients, then K log weights, then the noise's log scale."""

    state: State
    gram: Array
    target: Array
    per_row: Array  # (K,) Fisher's information for a shift of the noise.

    @classmethod
    def of(cls, state: State) -> Self:
        at, model, rows, design = state.at_rows, state.model, state.problem.rows, state.problem.fine
        count, size = model.curves.coefficients.shape
        totals = at.mass.sum(axis=1) + 1e-9
        sums = np.array([(at.mass * at.score**2).sum(axis=1), totals - model.curves.freedom])
        sums = sums if model.parts.separate_noise else sums.sum(axis=1, keepdims=True)
        per_row = np.maximum(sums[0] / np.maximum(sums[1], 1), model.noise.sds**-2) * np.ones(count)
        shifts = at.membership * at.score / at.spread
        expected = at.membership**2 * per_row[:, None] / at.spread**2
        # The scores' outer product, with its expectation in its place where the label is sure.
        sure = at.membership.max(axis=0) ** 4
        unsure = rows.counts * (1 - sure)
        votes = at.membership - at.weights * at.membership.sum(axis=0)
        scale = (at.membership * (at.score * at.residuals - 1)).sum(axis=0)
        others = np.vstack([votes, scale])

        gram = np.zeros((count * size + count + 1,) * 2)
        blocks = [slice(k * size, (k + 1) * size) for k in range(count)]
        rest = slice(count * size, None)
        for j, k in combinations_with_replacement(range(count), 2):
            weights = unsure * shifts[j] * shifts[k]
            weights += rows.counts * sure * expected[k] if j == k else 0
            gram[blocks[j], blocks[k]] = gram[blocks[k], blocks[j]] = design.gram(weights[None])[0]
        for k, block in enumerate(blocks):
            gram[rest, block] = design.project(others * (unsure * shifts[k]))
        gram[:, rest] = gram[rest].T
        gram[rest, rest] = (others * rows.votes) @ others.T
        gram[-1, -1] = rows.counts @ scale**2
        if rows.group is not None:
            gram[rest][:count, : count * size] = gram[: count * size, rest][:, :count] = 0
        position = np.r_[model.curves.coefficients.ravel(), np.zeros(count + 1)]
        gradient = np.r_[design.project(rows.counts * shifts).ravel(), np.zeros(count + 1)]
        return cls(state, gram, gradient + gram @ position, per_row)

    def of_each_curve(self) -> Quadratic:
        """Each curve's quadratic, with everything else integrated out under its prior."""
        curves = self.state.model.curves
        count, size = curves.coefficients.shape
        root = self._root(curves.roots)
        across = self.gram @ root
        whitened, target = root.T @ across + np.eye(len(root)), self.target @ root
        grams, targets = [], []
        for k in range(count):
            own = slice(k * size, (k + 1) * size)
            others = np.delete(np.arange(len(root)), own)
            link = across[own, others]
            solved = np.linalg.solve(whitened[np.ix_(others, others)], link.T)
            grams.append(self.gram[own, own] - link @ solved)
            targets.append(self.target[own] - target[others] @ solved)
        return Quadratic(np.array(grams), np.array(targets))

    def covariance(self, curve_roots: Array) -> Array:
        root = self._root(curve_roots)
        whitened = root.T @ self.gram @ root + np.eye(len(root))
        return np.asarray(root @ np.linalg.solve(whitened, root.T))

    def _root(self, curve_roots: Array) -> Array:
        return np.asarray(block_diag(*curve_roots, 2 * np.eye(len(curve_roots) + 1)))

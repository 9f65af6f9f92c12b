"""The model, with its optional parts, and how well it suits the rows.

p(y | x) = (1 − ε) Σ λ_k(x) f_k((y − m_k(x)) / s_k(x)) / s_k(x) + ε b(y)
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.expectation import BACKGROUND, Expectation
from unbraid.core.regression.likelihood.smooth import Smooth, prior_root
from unbraid.core.regression.noise import Noise
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.regression.splines import Basis, Design

_COARSE_SIZE = 12


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows, and the bases on them: a fine one for curves, a coarse one for weights and spread."""

    rows: Rows
    frame: Frame
    size: int  # Of the fine basis.
    floor: float  # The least σ.
    tick: Callable[[], None]  # Called often, so that the fit can be stopped.

    @cached_property
    def fine(self) -> Design:
        return Design(Basis.of(self.frame.x_quantiles, self.size), self.rows.x)

    @cached_property
    def coarse(self) -> Design:
        return Design(Basis.of(self.frame.x_quantiles, _COARSE_SIZE), self.rows.x)

    @cached_property
    def background(self) -> Array:
        return np.exp(BACKGROUND.log_pdf(self.rows.y))

    @cached_property
    def curve_root(self) -> Array:
        return self.shaped_root(2)

    def shaped_root(self, order: int, local: Array | float = 1.0) -> Array:
        reach = self.frame.y_reach
        return prior_root(self.fine.basis, reach, 2 * reach, order, local)

    @cached_property
    def weight_root(self) -> Array:
        return prior_root(self.coarse.basis, level=10, slope=15)

    @cached_property
    def spread_root(self) -> Array:
        return prior_root(self.coarse.basis, level=1, slope=2)


@dataclass(frozen=True)
class Parts:
    """Which optional parts are on."""

    separate_noise: bool = False
    varying_weights: bool = False
    varying_spread: bool = False


ALL_PARTS = Parts(True, True, True)


@dataclass(frozen=True)
class Model:
    curves: Smooth
    weights: Array  # (K,) on average over the rows.
    noise: Noise
    stray_weight: float
    log_weights: Smooth | None = None  # K functions, up to a common term.
    log_spread: Smooth | None = None  # A function for each noise density.

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def parts(self) -> Parts:
        separate = len(self.noise.atoms) > 1
        return Parts(separate, self.log_weights is not None, self.log_spread is not None)

    def local_weights(self, coarse: Design) -> Array:
        assert self.log_weights is not None
        logs = coarse.evaluate(self.log_weights.coefficients)
        shares = np.exp(np.maximum(logs - logs.max(axis=0), -30))
        return np.asarray(shares / shares.sum(axis=0))

    def spread(self, coarse: Design, floor: float) -> Array:
        assert self.log_spread is not None
        spread = np.exp(np.clip(coarse.evaluate(self.log_spread.coefficients), -5, 5))
        return np.maximum(spread, floor / self.noise.finest[:, None])


@dataclass(frozen=True)
class State:
    """A model on a problem."""

    problem: Problem
    model: Model
    like: "State | None" = None  # A state whose view of the rows stands in for this one's.
    memo: dict[object, Any] = field(default_factory=dict)  # What has been tried from here.

    @cached_property
    def at_rows(self) -> Expectation:
        if self.like is not None:
            return self.like.at_rows
        problem, model = self.problem, self.model
        weights, spread = model.weights[:, None], np.ones((1, 1))
        if model.log_weights is not None:
            weights = model.local_weights(problem.coarse)
        if model.log_spread is not None:
            spread = model.spread(problem.coarse, problem.floor)
        heights = problem.fine.evaluate(model.curves.coefficients)
        stray = problem.background * (model.stray_weight / (1 - model.stray_weight))
        return Expectation.of(problem.rows, heights, weights, spread, model.noise, stray)

    @cached_property
    def sds(self) -> Array:
        """(K, n) the standard deviation of rows around each curve."""
        at, sds = self.at_rows, self.model.noise.sds * np.sqrt(1 + self.model.noise.between)
        return np.broadcast_to(at.spread * sds[:, None], at.heights.shape)

    @property
    def log_likelihood(self) -> float:
        inliers = self.problem.rows.size * float(np.log1p(-self.model.stray_weight))
        return self.at_rows.log_likelihood + inliers

    @cached_property
    def score(self) -> float:
        """The log marginal likelihood, roughly: comparable across labellings, parts and K."""
        model, size = self.model, self.problem.rows.size
        charge = model.curves.occam + model.noise.cost(size)
        charge += (model.count - 1) * 0.5 * np.log(size) - np.log(model.weights).sum()
        # A curve with next to no rows costs little else, yet is no answer.
        least = 0.01 + max(4 / size, 1.5 / self.problem.rows.votes.sum())
        charge += 25 * np.maximum(1 - model.weights / least, 0).sum()
        if model.log_weights is not None:
            charge += model.log_weights.occam_of_variation(relative=True)
        if model.log_spread is not None:
            charge += model.log_spread.occam_of_variation()
        return float(self.log_likelihood - charge)

    def gaps(self, j: int, k: int) -> Array:
        """(n,) the distance between two curves, in noise standard deviations."""
        heights = self.at_rows.heights
        return np.asarray(2 * np.abs(heights[j] - heights[k]) / (self.sds[j] + self.sds[k]))

    @cached_property
    def telling(self) -> Array:
        """(K, n) how much y reveals of whether a row is on a curve: 0 where another meets it."""
        nearest = np.full(self.sds.shape, 10.0)
        for pair in combinations(range(self.model.count), 2):
            nearest[list(pair)] = np.minimum(nearest[list(pair)], self.gaps(*pair))
        return decisiveness(nearest)

    @cached_property
    def purity(self) -> Array:
        """(K,) how sure each curve's rows are of it, on average: 0 at chance, 1 when certain."""
        at = self.at_rows
        totals = at.mass.sum(axis=1) + 1e-9
        if len(totals) == 1:
            return np.ones(1)
        own = (at.mass * at.membership / (at.membership.sum(axis=0) + 1e-12)).sum(axis=1) / totals
        chance = totals / totals.sum()
        return np.asarray((own - chance) / (1 - chance + 1e-9))

    @cached_property
    def confusion(self) -> float:
        """A charge for curves that overlap, or take turns along x in following one band of rows.

        Where each curve has its own noise and spread, the likelihood identifies too little: a
        spare curve can always gain by patching another's noise. That gain grows with the rows,
        and with few the priors already outweigh it.
        """
        at, weights = self.at_rows, self.model.weights
        unsure = -np.vdot(at.mass, np.log(at.membership + 1e-30))
        from_x = np.sum(at.mass * np.log(at.weights / weights[:, None]))
        return float(
            np.clip(self.problem.rows.size / 400 - 1, 0, 1) * (unsure + min(from_x, 3 * unsure)) / 2
        )

    @property
    def objective(self) -> float:
        """What a climb raises."""
        return self.score - self.confusion if self.model.parts == ALL_PARTS else self.score


def decisiveness(gaps: Array) -> Array:
    """About the share of a row's label that y reveals, at gaps in noise standard deviations."""
    return np.asarray(1 - np.exp(-(np.minimum(gaps, 10) ** 2) / 5))

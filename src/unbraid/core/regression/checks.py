"""The paper's assumptions, checked on the data for the estimate of either method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.special import expit

from unbraid.arrays import Array, Mask
from unbraid.core.regression.estimate import CurveEstimate
from unbraid.core.regression.expectation import BACKGROUND, Expectation, exchanged
from unbraid.core.regression.noise import Noise
from unbraid.core.regression.rows import Frame, Rows
from unbraid.results.density import Density
from unbraid.results.diagnostics import Meeting, Separation

# Gaps, in noise standard deviations, at which curves meet and part; less if the gap is well known.
_MEET, _PART, _SHARP_PART = 1.3, 2.5, 1.8
_DECISIVE = 12.0  # Log odds.


@dataclass(frozen=True)
class Checks:
    """An estimate beside its rows. Tables are (K, points), on the estimate's grid."""

    estimate: CurveEstimate
    frame: Frame
    rows: Rows

    @cached_property
    def weights(self) -> Array:
        local, constant = self.estimate.local_weights, self.estimate.weights
        return (np.tile(constant, (len(self.estimate.grid), 1)) if local is None else local).T

    @cached_property
    def spread(self) -> Array:
        spread = self.estimate.spread
        return np.ones_like(self.weights) if spread is None else spread.T

    @cached_property
    def at_rows(self) -> Expectation:
        heights = self.frame.standard_y(self._on_rows(self.estimate.curves.T))
        return self._expect(heights, self._on_rows(self.weights), self._on_rows(self.spread))

    @cached_property
    def support(self) -> Array:
        """(K, 2) the range of x in which each curve has data."""
        grid, at = self.estimate.grid, self.at_rows
        ends = np.tile([grid[0], grid[-1]], (len(self.weights), 1))
        for k, share in enumerate(self._on_rows(self.weights)):
            likely = (at.membership[k] > 0.5) | (share > 0.5 * self.estimate.weights[k])
            own = np.flatnonzero(likely & (at.membership[k] > 0.05))
            if len(own):
                # An end is cut off only if the curve's overall weight would have put rows there.
                beyond = self.rows.counts[: own[0]].sum(), self.rows.counts[own[-1] + 1 :].sum()
                cut = np.multiply(beyond, self.estimate.weights[k]) > 5
                cut |= bool(self.estimate.settings.varying_weights)
                ends[k, cut] = self.frame.original_x(self.rows.x[own[[0, -1]]])[cut]
        slack = 1e-9 * np.ptp(grid)  # Rounding must not put a row outside its own curve's range.
        return np.asarray(np.clip(ends + np.array([-slack, slack]), grid[0], grid[-1]))

    def separations(self) -> dict[tuple[int, int], Separation]:
        """For each pair that shares some x, where it is well apart: Assumption 1's x0.

        That is the top tenth of their rows, not the very best, which may be a fluke of the ends.
        """
        estimate, found = self.estimate, {}
        shares = np.interp(self._grid, self.rows.x, np.cumsum(self.rows.counts)) / self.rows.size
        for j, k in combinations(range(len(self.weights)), 2):
            together = self._together(j, k)
            own_ranges = np.diff(self.support[[j, k]]).min()
            if not together.any() or np.ptp(estimate.grid[together]) < 0.6 * own_ranges:
                continue  # x itself tells these two apart.
            gaps, sds, errors = (v[together] for v in self._gaps(j, k))
            order = np.argsort((np.abs(gaps) - errors) / sds)
            rows = np.cumsum(np.gradient(shares)[together][order] + 1e-9)
            best = order[rows.searchsorted(0.9 * rows[-1])]
            point = np.flatnonzero(together)[best]
            gap = max(abs(gaps[best]) - errors[best], 0) * np.sign(gaps[best])
            first = estimate.noises[j].transformed(gap, self.spread[j, point])
            second = estimate.noises[k].transformed(0, self.spread[k, point])
            found[j, k] = Separation(
                x=estimate.grid[point],
                gap=abs(gaps[best]),
                ratio=abs(gaps[best]) / sds[best],
                overlap=_overlap(first, second, self.weights[[j, k], point]),
            )
        return found

    def meetings(self) -> list[Meeting]:
        pairs = combinations(range(len(self.weights)), 2)
        return sorted((m for pair in pairs for m in self._meetings(*pair)), key=lambda m: m.x)

    def _meetings(self, j: int, k: int) -> Iterator[Meeting]:
        grid, (gaps, sds, errors) = self.estimate.grid, self._gaps(j, k)
        ratios, together = np.abs(gaps) / sds, np.flatnonzero(self._together(j, k))
        ratios[1:][gaps[1:] * gaps[:-1] < 0] = 0
        is_sharp = (errors > 0) & (np.abs(gaps) > 6 * errors)
        apart = together[(ratios > np.where(is_sharp, _SHARP_PART, _PART))[together]]
        if len(apart):  # Curves that cross near an end need not part as far again.
            ends = together[[0, -1]]
            crossed = (gaps[ends] * gaps[apart[[0, -1]]] < 0) & (
                np.abs(gaps[ends]) > 3 * errors[ends]
            )
            apart = np.union1d(apart, ends[crossed & (ratios[ends] > 0.7)])
        for start, end in pairwise(apart):
            if end > start + 1 and ratios[start:end].min() < _MEET:
                closest = start + int(ratios[start:end].argmin())
                odds = self._odds_from_shape(j, k, slice(start, end + 1))
                if odds < _DECISIVE:
                    odds += self._odds_from_rows(j, k, self._grid[closest])
                for pair, x, against in self.estimate.close_calls:
                    if pair == {j, k} and grid[start] <= x <= grid[end]:
                        odds = min(odds, against)
                yield Meeting(
                    components=(j, k),
                    x=grid[closest],
                    start=grid[start],
                    end=grid[end],
                    kind="cross" if gaps[start] * gaps[end] < 0 else "touch",
                    confidence=expit(max(odds, 0)),
                )

    def _odds_from_shape(self, j: int, k: int, stretch: slice) -> float:
        """Transversality: log odds against any point where heights and slopes both agree."""
        uncertainty = self.estimate.uncertainty
        if uncertainty is None or uncertainty.slope_errors is None:
            return 0.0
        gaps, sds, errors = self._gaps(j, k)
        slopes = np.abs(np.gradient(gaps, self.estimate.grid))
        # Smoothing makes a flat contact look a little open and a little steep: discount a gap
        # that is small beside the noise, and a slope that is small beside those on either side.
        gaps = np.maximum(np.abs(gaps) - 0.5 * sds, 0)
        slopes *= np.minimum(2 * slopes / slopes[stretch].max(), 1)
        slope_errors = uncertainty.slope_errors[:, [j, k]].sum(axis=1)
        squares = (gaps / (1.4 * errors)) ** 2 + (slopes / slope_errors) ** 2
        return max(float(squares[stretch].min()) / 2 - 2, 0)

    def _odds_from_rows(self, j: int, k: int, x: float) -> float:
        """What weights, noise, groups and labels lose if the curves exchange either side of x."""
        at, losses = self.at_rows, []
        for side in (self.rows.x > x, self.rows.x <= x):
            tables = at.heights, at.weights, at.spread, at.membership
            heights, weights, spread, membership = (exchanged(t, (j, k), side) for t in tables)
            if not self.estimate.settings.varying_weights:
                votes = membership @ self.rows.votes + 1e-9
                weights = (votes / votes.sum())[:, None]
            losses.append(at.log_likelihood - self._expect(heights, weights, spread).log_likelihood)
        # Equal weights are common, and under them a small loss is chance.
        return min(losses) - float(np.clip(min(losses), -1.5, 1.5))

    def _gaps(self, j: int, k: int) -> tuple[Array, Array, Array]:
        """Curve j less curve k, their noise's standard deviation, and the gap's standard error."""
        estimate = self.estimate
        sds = np.mean([estimate.noises[i].sd * self.spread[i] for i in (j, k)], axis=0)
        errors = np.zeros_like(sds)
        if estimate.uncertainty is not None:
            errors = np.hypot(*estimate.uncertainty.errors.T[[j, k]]) + 1e-12 * sds
        return estimate.curves[:, j] - estimate.curves[:, k], sds, errors

    def _together(self, j: int, k: int) -> Mask:
        (low, _), (_, high) = self.support[[j, k]].max(axis=0), self.support[[j, k]].min(axis=0)
        return np.asarray((low <= self.estimate.grid) & (self.estimate.grid <= high))

    @cached_property
    def _grid(self) -> Array:
        return self.frame.standard_x(self.estimate.grid)

    def _on_rows(self, table: Array) -> Array:
        return np.array([np.interp(self.rows.x, self._grid, values) for values in table])

    @cached_property
    def _noise(self) -> Noise:
        share = self.estimate.settings.group_correlation or 0.0
        noises = [d.transformed(0, 1 / self.frame.y_scale) for d in self.estimate.noises]
        return Noise.of([d.blurred(-share * d.sd**2) for d in noises], share / (1 - share))

    def _expect(self, heights: Array, weights: Array, spread: Array) -> Expectation:
        odds = self.estimate.stray_weight / (1 - self.estimate.stray_weight)
        stray = odds * np.exp(BACKGROUND.log_pdf(self.rows.y))
        return Expectation.of(self.rows, heights, weights, spread, self._noise, stray)


def _overlap(first: Density, second: Density, weights: Array | tuple[float, float]) -> float:
    """The share of the lighter weighted density that lies under the other one."""
    steps = np.linspace(-5, 5, 61)[:, None]
    y = np.sort(np.concatenate([(d.atoms + steps * d.sigmas).ravel() for d in (first, second)]))
    common = np.minimum(weights[0] * first.pdf(y), weights[1] * second.pdf(y))
    return float(min(np.trapezoid(common, y) / min(weights), 1.0))

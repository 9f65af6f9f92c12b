"""Measurements: Gaussian atoms on some scale, seen exactly or only to lie in an interval.

Rounding, a histogram's bin and a detection limit are all intervals.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.model.families.base import FAR, BaseFamily, Kernel
from unbraid.model.families.gaussian import Exact, Interval
from unbraid.model.shape import Atoms

_EXACT = 1e-7  # The half-width of an exact value among intervals, in standard units.
_COARSE = 0.006  # A grain of rounding that the noise may not dwarf, in standard units.
_PAST = 0.05  # How far past its one end an open interval is taken to lie, for a start.
_FINEST = 1e-5  # The narrowest atom, in standard units.
_CELLS_PER_E, _REACH = 14, 140  # Of a histogram of residuals, whose cells widen geometrically.
_KEYS = 2 * _REACH + 1
_NODES, _NODE_WEIGHTS = hermegauss(24)  # For a mean on a curved scale.


@dataclass(frozen=True)
class Continuous(BaseFamily):
    reach: tuple[float, float]
    """The range of the data without strays, in standard units."""
    step: float = 0.0
    """To which values are rounded."""
    ratio: float = 1.0
    """To whose powers they are rounded, as dilutions are."""
    limits: tuple[float | None, float | None] = (None, None)
    """A value at or past a limit means "this or beyond"."""
    far_strays: float = 0.02
    """The share of strays that are Cauchy; the rest lie evenly across `reach`."""
    kind: Literal["continuous"] = "continuous"

    @property
    def is_exact(self) -> bool:
        """Whether values may be taken as points."""
        return self.grain(np.array(self.reach)).max() <= _COARSE and self.limits == (None, None)

    @property
    def least_sigma(self) -> float:
        return max(float(self.grain(np.array(self.reach)).min()), _FINEST)

    def read(self, y: Array, counts: Array, size: Array | None = None) -> Data:
        return self.points(y, counts) if self.is_exact else self.between(y, y, counts)

    def points(self, y: Array, counts: Array) -> Data:
        """Rows that were recorded exactly."""
        standard = self.link(y)
        inside = (self.reach[0] <= standard) & (standard <= self.reach[1])
        middle, half = sum(self.reach) / 2, (self.reach[1] - self.reach[0]) / 2
        cauchy = half / (np.pi * (half**2 + (standard - middle) ** 2))
        background = self.far_strays * cauchy + (1 - self.far_strays) * inside / (2 * half)
        return Data(standard, counts, np.log(background), np.log(self.slope(y)))

    def between(self, lowest: Array, highest: Array, counts: Array) -> Data:
        """Cells of rows that were recorded as anything from `lowest` to `highest`."""
        floor, ceiling = (
            s * np.inf if at is None else at for s, at in zip((-1, 1), self.limits, strict=True)
        )
        if self.scale.circle is not None:
            lowest, highest = self.scale.forward(lowest), self.scale.forward(highest)
        lower = np.minimum(lowest, ceiling) / np.sqrt(self.ratio) - self.step / 2
        upper = np.maximum(highest, floor) * np.sqrt(self.ratio) + self.step / 2
        ends = np.array(
            [np.where(lowest <= floor, -np.inf, lower), np.where(highest >= ceiling, np.inf, upper)]
        )
        widths = ends[1] - ends[0]
        if self.scale.circle is None:
            ends = self.link(ends)
        else:
            ends = np.clip((ends - self.centre) / self.unit, -FAR, FAR)
        ends = np.clip(ends, [[-FAR], [1 - FAR]], [[FAR - 1], [FAR]])
        y = np.clip(
            ends.mean(axis=0),
            *np.where(np.abs(ends) == FAR, ends[::-1] + _PAST * np.array([[-1], [1]]), ends),
        )
        ends = np.array([np.minimum(ends[0], y - _EXACT), np.maximum(ends[1], y + _EXACT)])
        low, high = (ends - sum(self.reach) / 2) / ((self.reach[1] - self.reach[0]) / 2)
        cauchy = np.arctan2(high - low, 1 + low * high) / np.pi
        even = (np.clip(high, -1, 1) - np.clip(low, -1, 1)) / 2
        background = np.log(self.far_strays * cauchy + (1 - self.far_strays) * even + 1e-300)
        # A probability becomes a density over the interval's width, unless it is past a limit.
        widths = np.where(
            np.isinf(widths), 1, np.where(widths > 0, widths, 2 * _EXACT / self.slope(lowest))
        )
        return Data(y, counts, background, -np.log(widths), lower=ends[0], upper=ends[1])

    def kernel(self, data: Data, heights: Array | float, offsets: Array, sigmas: Array) -> Kernel:
        if data.lower is None or data.upper is None:
            return Exact(((data.y - heights) - offsets) * (1 / sigmas), sigmas)
        middles, half_widths = data.intervals
        return Interval((middles - heights) - offsets, half_widths, sigmas)

    def residuals(self, data: Data, heights: Array, spread: Array, counts: Array) -> Data:
        """One histogram of (y − heights) / spread. The arguments are (K, n)."""
        middles = (data.y - heights) / spread
        ends = [(end - heights) / spread for end in (data.lower, data.upper) if end is not None]
        if ends:  # A row past a limit is put as near its curve as it may be.
            middles = np.where(ends[1] - ends[0] > FAR / 2 / spread, np.clip(0, *ends), middles)
        mean = np.vdot(counts, middles) / counts.sum()
        typical = np.vdot(counts, np.abs(middles - mean)) / counts.sum() + _EXACT

        def cell(residuals: Array) -> Array:
            levels = _CELLS_PER_E * np.arcsinh(((residuals - mean) / typical).astype(np.float32))
            return np.asarray(np.clip(levels + _REACH, 0, 2 * _REACH).ravel())

        # A key says at which cell a row starts, and how many more it spans.
        keys = cell(middles).astype(np.intp)
        if ends:
            low, high = (np.rint(cell(end)).astype(np.intp) for end in ends)
            keys = np.where(low < high, low + _KEYS * (high - low - 1), keys)
        totals = np.bincount(keys, counts.ravel())
        used = np.flatnonzero(totals > 1e-3 * min(totals.max(), 1))
        more, first = divmod(used, _KEYS)
        cells = np.array([first, first + more + 1])
        lower, upper = mean + typical * np.sinh((cells - _REACH) / _CELLS_PER_E)
        is_open = (cells[0] == 0) | (cells[1] >= 2 * _REACH)
        y = np.where(is_open & (more > 0), np.clip(mean, lower, upper), (lower + upper) / 2)
        none = np.full(len(used), -np.inf)
        return Data(y, totals[used].astype(float), none, none, lower=lower, upper=upper)

    def pdf(self, y: Array, noise: Atoms) -> Array:
        """Of the values before they were rounded or met a limit."""
        return np.asarray(np.exp(noise.log_pdf(self.link(y))) * self.slope(y))

    def draw(
        self, positions: Array, sigmas: Array, size: Array | float, rng: np.random.Generator
    ) -> Array:
        return self.inverse(rng.normal(positions, sigmas))

    def grain(self, heights: Array, data: Data | None = None) -> Array:
        steps = np.log(self.ratio) / self.unit
        if self.step:
            y = np.zeros(1) if self.scale.name == "linear" else self.inverse(heights)
            steps = np.minimum(self.step * self.slope(y), max(2 / self.unit, self.step / self.unit))
        return np.asarray(steps / np.sqrt(12))

    def mean(self, heights: Array, spread: Array, noise: Atoms) -> Array:
        if self.scale.name == "linear":
            return self.inverse(heights + spread * noise.mean)
        # Gauss and Hermite's quadrature, within each atom.
        # A tail is cut off far past the rows, where it is a guess and yet could swamp the mean.
        median, high = noise.quantile(np.array([0.5, 0.99]))
        positions = np.minimum(noise.positions + np.outer(_NODES, noise.sigmas), 2 * high - median)
        masses = np.outer(_NODE_WEIGHTS / _NODE_WEIGHTS.sum(), noise.masses)
        return super().mean(
            heights, spread, Atoms(np.log(masses + 1e-300).ravel(), positions.ravel(), masses)
        )

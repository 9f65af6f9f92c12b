"""A column as a few hundred cells, so that later steps do not grow with the rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.core.density import Histogram
from unbraid.core.mixture.ties import Ties
from unbraid.core.screening import Screened

_POINT_WIDTH = 4e-3  # Of a cell with one value, so that a point mass has a finite density.
_MANY_ROWS = 30_000
_COARSE_STEP = 0.01
_NEARLY_HALF = 0.49371  # Never lands on a rounded value, where float error would pick the side.


@dataclass(frozen=True)
class PointMasses:
    atoms: Array
    sigmas: Array
    shares: Array  # (masses, points) of the rows at each point of the histogram.


@dataclass(frozen=True)
class Cells:
    """A histogram in standard units: (y − centre) / scale."""

    histogram: Histogram
    lows: Array  # The lowest value in each cell, in the data's units.
    centre: float
    scale: float

    @classmethod
    def of(cls, column: Screened, rounds: int, points: Array) -> Self:
        """About 2 ** (`rounds` + 1) cells, with one of its own for each of `points`."""
        values, centre, scale = column.values, column.centre, column.scale
        bounds = np.union1d(_halvings(column, rounds), _quantile_bounds(column, 2**rounds, points))
        starts, lows, highs = bounds[:-1], values[bounds[:-1]], values[bounds[1:] - 1]
        if column.cumulative is None:
            counts, sums = np.diff(bounds).astype(float), np.add.reduceat(values, starts)
        else:
            rows = np.diff(column.cumulative)
            counts, sums = np.add.reduceat(rows, starts), np.add.reduceat(rows * values, starts)
        used = counts > 0  # A weight can be too small to show in the running counts.
        lows, highs, counts = lows[used], highs[used], counts[used]
        means = (np.clip(sums[used] / counts, lows, highs) - centre) / scale
        of_ties = np.minimum(_nearest(means), _POINT_WIDTH)
        widths = np.where(lows < highs, (highs - lows) / scale, of_ties)
        return cls(Histogram(means, counts, widths**2 / 12), lows, centre, scale)

    def only(self, kept: Mask) -> Self:
        histogram = Histogram(**{name: part[kept] for name, part in vars(self.histogram).items()})
        return replace(self, histogram=histogram, lows=self.lows[kept])

    def as_points(self, resolution: float) -> Histogram:
        """The cells for a likelihood, which sees points: no atom may gain by sitting on one.

        Each point claims the width of its widest neighbour, which bounds an atom's σ from below.
        With many rows or coarse rounding that is not enough, and each cell becomes two points
        that keep its variance. For a rounded value they are the middles of its interval's halves.
        """
        whole, step = self.histogram, resolution / self.scale
        padded = np.pad(whole.variances, 1)
        variances = 2 * np.max([padded[:-2], padded[1:-1], padded[2:]], axis=0)
        if whole.size < _MANY_ROWS and step < _COARSE_STEP:
            return Histogram(whole.means, whole.counts, variances)
        offsets = np.maximum(np.sqrt(whole.variances), step / 4)
        offsets = np.minimum(offsets, 0.45 * _nearest(whole.means))
        means = (whole.means[:, None] + np.outer(offsets, [-1, 1])).ravel()
        return Histogram(means, np.repeat(whole.counts / 2, 2), np.repeat(variances, 2))

    def point_masses(self, ties: Ties, parts: int) -> PointMasses | None:
        if not len(ties.points):
            return None
        own = self.lows == ties.points[:, None]
        widths = np.sqrt(3 * self.histogram.variances[own.argmax(axis=1)])
        return PointMasses(
            atoms=(ties.points - self.centre) / self.scale,
            sigmas=np.maximum(widths, ties.resolution / self.scale / 4),
            shares=np.repeat(own, parts, axis=1) * ties.excess[:, None],
        )

    def locate(self, y: Array) -> Indices:
        return np.searchsorted(self.lows[1:], y, side="right")


def with_counts(histogram: Histogram, counts: Array) -> Histogram:
    """The same cells with other `counts`, less those that are now as good as empty."""
    counts = counts + 1e-12
    used = counts >= min(1e-3, 1e-4 * counts.max())
    return Histogram(histogram.means[used], counts[used], histogram.variances[used])


def quantiles(histogram: Histogram, levels: Array) -> Array:
    shares = histogram.counts / histogram.size
    return np.interp(levels, np.cumsum(shares) - shares / 2, histogram.means)


def _nearest(points: Array) -> Array:
    gaps = np.r_[np.inf, np.diff(points), np.inf]
    return np.asarray(np.minimum(gaps[1:], gaps[:-1]))


def _halvings(column: Screened, rounds: int) -> Indices:
    """Halve every cell by its range and by its rows in turn, which finds gaps and small groups."""
    values = column.values
    bounds = np.array([0, len(values)])
    for turn in range(rounds):
        lows, highs = values[bounds[:-1]], values[bounds[1:] - 1]
        if turn % 2 == 0:
            middles = lows + _NEARLY_HALF * (highs - lows)
        else:
            ranks = bounds if column.cumulative is None else column.cumulative[bounds]
            middles = column.quantile(((ranks[1:] + ranks[:-1]) / 2 - ranks[0]) / column.size)
        after = values.searchsorted(middles, side="right")
        bounds = np.union1d(bounds, np.where(middles < highs, after, values.searchsorted(highs)))
    return bounds


def _quantile_bounds(column: Screened, number: int, points: Array) -> Indices:
    """Cells of equal rows, which resolve peaks, and ever smaller ones into each tail."""
    tails = 0.5 ** np.arange(1, np.log2(max(column.size / number, 1)) + 1).clip(max=16) / number
    levels = np.concatenate([tails, np.arange(1, number) / number, 1 - tails])
    after = column.values.searchsorted(np.r_[column.quantile(levels), points], side="right")
    return np.concatenate([after, column.values.searchsorted(points)])

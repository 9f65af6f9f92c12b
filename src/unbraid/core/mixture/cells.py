"""A column as a few hundred cells, so that later steps do not grow with the rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.core.density import Histogram
from unbraid.core.mixture.ties import Ties
from unbraid.core.screening import Screened

_POINT_WIDTH = 4e-3  # Of a cell with one value, so that a point mass has a finite density.
_NEARLY_HALF = 0.49371  # Never lands on a rounded value, where float error would pick the side.


@dataclass(frozen=True)
class PointMasses:
    atoms: Array
    sigmas: Array
    shares: Array  # (points, cells) of each cell's rows.


@dataclass(frozen=True)
class Cells:
    """A histogram in standard units: (y − centre) / scale."""

    histogram: Histogram
    lows: Array  # The lowest value in each cell, or pair of halves, in the data's units.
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

    @property
    def parts(self) -> int:
        """2 once `halved`."""
        return len(self.histogram.means) // len(self.lows)

    def halved(self, resolution: float) -> Self:
        """A rounded value is an interval: put half of its rows in each half of that.

        Then atoms gain nothing by sitting on the rounded values, so no comb grows.
        """
        whole = self.histogram
        offsets = np.minimum(resolution / self.scale, _nearest(whole.means)) / 4
        means = (whole.means[:, None] + np.outer(offsets, [-1, 1])).ravel()
        halves = Histogram(means, np.repeat(whole.counts / 2, 2), np.repeat(whole.variances, 2))
        return replace(self, histogram=halves)

    def cautious(self) -> Self:
        """Each cell as wide as its neighbours, so that no atom is narrow enough to fit the cells."""
        padded = np.pad(self.histogram.variances, 1)
        variances = 2 * np.max([padded[:-2], padded[1:-1], padded[2:]], axis=0)
        return replace(self, histogram=replace(self.histogram, variances=variances))

    def point_masses(self, ties: Ties) -> PointMasses | None:
        if not len(ties.points):
            return None
        own = np.repeat(self.lows == ties.points[:, None], self.parts, axis=1)
        atoms, first = (ties.points - self.centre) / self.scale, own.argmax(axis=1)
        halves = np.sqrt(3 * self.histogram.variances[first])
        sigmas = np.maximum(atoms - self.histogram.means[first], halves)
        return PointMasses(atoms, sigmas, own * ties.excess[:, None])

    def locate(self, y: Array) -> Indices:
        """The index into `lows`."""
        return np.searchsorted(self.lows[1:], y, side="right")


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

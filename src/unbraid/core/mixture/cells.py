"""A column as a few hundred cells, so that later steps do not grow with the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.core.density import Histogram
from unbraid.core.screening import Screened

_POINT_WIDTH = 4e-3  # Of a cell with one value, so that a point mass has a finite density.
_NEARLY_HALF = 0.49371  # Never lands on a rounded value, where float error would pick the side.


@dataclass(frozen=True)
class Cells:
    """A histogram in standard units: (y − centre) / scale."""

    histogram: Histogram
    lows: Array  # Each cell's lowest value, in the data's units.
    centre: float
    scale: float

    @classmethod
    def of(cls, column: Screened, rounds: int) -> Self:
        """At most 2 ** `rounds` cells."""
        values, centre, scale = column.values, column.centre, column.scale
        bounds = _bounds(column, rounds)
        starts, lows, highs = bounds[:-1], values[bounds[:-1]], values[bounds[1:] - 1]
        if column.cumulative is None:
            counts, sums = np.diff(bounds).astype(float), np.add.reduceat(values, starts)
        else:
            rows = np.diff(column.cumulative)
            counts, sums = np.add.reduceat(rows, starts), np.add.reduceat(rows * values, starts)
        used = counts > 0  # A weight can be too small to show in the running counts.
        lows, highs, counts = lows[used], highs[used], counts[used]
        means = (np.clip(sums[used] / counts, lows, highs) - centre) / scale
        gaps = np.r_[np.inf, np.diff(means), np.inf]
        of_ties = np.minimum(np.minimum(gaps[1:], gaps[:-1]), _POINT_WIDTH)
        widths = np.where(lows < highs, (highs - lows) / scale, of_ties)
        return cls(Histogram(means, counts, widths**2 / 12), lows, centre, scale)

    def locate(self, y: Array) -> Indices:
        return np.searchsorted(self.lows[1:], y, side="right")


def _bounds(column: Screened, rounds: int) -> Indices:
    """Halve every cell by its range and by its rows in turn.

    The first finds gaps and resolves tails; the second resolves narrow peaks.
    """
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

"""A column as a few hundred cells, so that later steps do not grow with the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting.binning import NEARLY_HALF
from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import Ties

_HALVINGS = 6  # Which give at most 64 cells,
_EQUAL_CELLS = 32  # cut again at this many quantiles, so that no cell is heavy.
_MOST_VALUES = 200  # Up to this many distinct values each have a cell.
_PROBED = 5000  # Rows among which distinct values are sought.


@dataclass(frozen=True)
class Cells:
    lowest: Array
    highest: Array
    counts: Array

    @classmethod
    def of(cls, column: Screened, ties: Ties) -> Self:
        """Fine in peaks, gaps and tails, and with a cell of its own for each pile."""
        values = column.values
        if ties.heap is not None:  # Where only some values are rounded, all are taken to be.
            steps = np.floor((values - ties.heap) / ties.step + 1 - NEARLY_HALF)
            values = np.clip(ties.heap + ties.step * steps, column.low, column.high)
            column = Screened(values, column.cumulative)
        tops = np.unique(column.quantile(np.linspace(0, 1, _PROBED)))
        changes = values[1:] != values[:-1] if len(tops) <= _MOST_VALUES else None
        if changes is not None and changes.sum() < _MOST_VALUES:
            bounds = np.flatnonzero(np.r_[True, changes, True])
        else:
            tops = np.r_[tops[:: len(tops) // _EQUAL_CELLS + 1], _tails(column), ties.piles]
            around = np.r_[values.searchsorted(tops, "right"), values.searchsorted(ties.piles)]
            bounds = np.union1d(_halvings(column), around)
        counts = column.count(bounds[:-1], bounds[1:])
        used = counts > 0  # A weight can be too small to show in the running counts.
        return cls(values[bounds[:-1]][used], values[bounds[1:] - 1][used], counts[used])

    @property
    def are_values(self) -> bool:
        return bool((self.lowest == self.highest).all())


def _halvings(column: Screened) -> Indices:
    """Halve every cell by its range and by its rows in turn, which finds gaps and small groups."""
    values = column.values
    bounds = np.array([0, len(values)])
    for turn in range(_HALVINGS):
        lows, highs = values[bounds[:-1]], values[bounds[1:] - 1]
        if turn % 2:
            ranks = column.count(0, bounds)
            middles = column.quantile((ranks[1:] + ranks[:-1]) / 2 / column.size)
        elif column.spans_decades and turn != 2:
            middles = lows ** (1 - NEARLY_HALF) * highs**NEARLY_HALF
        else:
            middles = lows + NEARLY_HALF * (highs - lows)
        after = values.searchsorted(middles, side="right")
        bounds = np.union1d(bounds, np.where(middles < highs, after, values.searchsorted(highs)))
    return bounds


def _tails(column: Screened) -> Array:
    """Quantiles that halve the rows again and again into each tail."""
    halvings = np.arange(1, np.log2(max(column.size / _EQUAL_CELLS, 1)) + 1)[:16]
    return column.quantile(np.r_[0.5**halvings / _EQUAL_CELLS, 1 - 0.5**halvings / _EQUAL_CELLS])

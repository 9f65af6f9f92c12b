"""Kernel estimates with the box kernel H = ½·1[−1, 1] (appendices B.1 and B.2).

Departure: rows are binned first, and each cell's rows are spread evenly over it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr

from unbraid.arrays import Array, Indices

NEGLIGIBLE = 1e-9  # A relative difference that is float error, and must not settle a tie.
_NUDGE = 1e-4  # Of a cell: keeps round values off the edges, where float error picks the side.
_JOINT_CELLS = 1024  # Along x and along y: a table of 8 MB.
_ROWS_PER_CURVE = 6  # The fewest in a window that can place a curve.
_WIDENING = 1.2  # A widened window is at most this much wider than it has to be.


@dataclass(frozen=True)
class Axis:
    """Equal cells over the range of a column whose values are rounded to `resolution`."""

    low: float
    step: float
    cells: int
    resolution: float

    @classmethod
    def over(cls, values: Array, cells: int, resolution: float = 0.0) -> Self:
        span = float(np.ptp(values)) + resolution or 1.0
        return cls(float(values.min()) - resolution / 2, span / cells, cells, resolution)

    @property
    def span(self) -> float:
        return self.step * self.cells

    def cell(self, values: Array) -> Indices:
        return np.clip((values - self.low) / self.step + _NUDGE, 0, self.cells - 1).astype(np.intp)


@dataclass(frozen=True)
class Histogram:
    """The rows of y in one window of x, or in several along a first axis."""

    axis: Axis
    running: Array  # (..., cells + 1) the rows below each edge.

    @classmethod
    def of(cls, axis: Axis, counts: Array | Indices) -> Self:
        """A rounded value fills the interval that it stands for."""
        width = round(axis.resolution / axis.step) | 1
        spread = uniform_filter1d(counts, width, output=float, mode="constant")
        return cls(axis, np.insert(np.maximum(spread, 0).cumsum(axis=-1), 0, 0, axis=-1))

    @property
    def size(self) -> float:
        return float(self.running[..., -1].sum())

    def below(self, y: Array) -> Array:
        cell = self.axis.cell(y)
        share = np.clip((y - self.axis.low) / self.axis.step - cell, 0, 1)
        first, last = self.running[..., cell], self.running[..., cell + 1]
        return np.asarray(first + share * (last - first))

    def shares(self, y: Array, bandwidth: Array | float) -> Array:
        """2h · p̂(y) of B.2, or 2h · p̂(y | x) of (57): the share of the rows within h of y."""
        return (self.below(y + bandwidth) - self.below(y - bandwidth)) / self.running[..., -1:]

    def quantiles(self, levels: Array) -> Array:
        """(windows, levels) the middle of the cell in which each level is reached."""
        windows = np.atleast_2d(self.running)
        cells = [row.searchsorted(levels * row[-1] * (1 - NEGLIGIBLE)) for row in windows]
        return np.asarray(self.axis.low + self.axis.step * (np.array(cells) - 0.5))


def gaussian_shares(y: Array, atoms: Array, sigma: float, bandwidth: Array | float) -> Array:
    """(atoms, points) Φ((y + h − a) / σ) − Φ((y − h − a) / σ): what `shares` expects of an atom.

    Departure: the paper compares p̂ with a model as it stands. Passing the model through the
    same kernel removes the bandwidth's bias, and changes nothing in the limit.
    """
    offsets = np.abs(y - atoms[:, None])
    return np.asarray(ndtr((bandwidth - offsets) / sigma) - ndtr((-bandwidth - offsets) / sigma))


class JointTable:
    """Rows counted in cells of (x, y), summed along x so that any window is one subtraction."""

    def __init__(self, x: Array, y: Array, counts: Array | None, resolution: float) -> None:
        self.x, self.y = Axis.over(x, _JOINT_CELLS), Axis.over(y, _JOINT_CELLS, resolution)
        cells = (self.x.cell(x) + 1) * self.y.cells + self.y.cell(y)
        table = np.bincount(cells, counts, (self.x.cells + 1) * self.y.cells)
        self.running = table.reshape(-1, self.y.cells).cumsum(axis=0)
        self.rows = self.running.sum(axis=1)
        self.size = float(self.rows[-1])

    def occupied(self, x: Array) -> Array:
        """The middles of the first cells with rows from each x on, without repeats."""
        cells = np.unique(self.rows.searchsorted(self.rows[self.x.cell(x)], "right"))
        return np.asarray(self.x.low + self.x.step * (cells - 0.5))

    def windows(self, x: Array, bandwidth: float, curves: int) -> Histogram:
        """The rows within `bandwidth` of each x.

        Departure: where that gives too few rows for that many `curves`, the window is widened.
        """
        growth = _WIDENING ** np.arange(np.log(self.x.cells) / np.log(_WIDENING) + 1)
        reaches = np.outer(growth, max(bandwidth, self.x.step))
        starts, stops = self.x.cell(x - reaches), self.x.cell(x + reaches) + 1
        enough = self.rows[stops] - self.rows[starts] >= min(_ROWS_PER_CURVE * curves, self.size)
        start, stop = (ends[enough.argmax(axis=0), np.arange(len(x))] for ends in (starts, stops))
        return Histogram.of(self.y, self.running[stop] - self.running[start])

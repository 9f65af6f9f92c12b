"""Kernel estimates with the box kernel H = ½·1[−1, 1] (appendices B.1 and B.2).

Departure: rows are binned first, and each bin's rows are spread evenly over it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr

from unbraid.arrays import Array, Indices
from unbraid.core.density import Histogram

CELLS = 1024  # Along each axis of a `JointTable`.
_NUDGE = 1e-6  # Keeps rounded values off the cells' edges.


def kernel_density(histogram: Histogram, floor: float, y: Array, bandwidth: float) -> Array:
    """p̂(y) of B.2. A cell is at least 2·`floor` wide, so rounded values fill their interval."""
    means, halves = histogram.means, np.maximum(np.sqrt(3 * histogram.variances), floor)
    middles = (means[1:] + means[:-1]) / 2
    lows = np.maximum(means - halves, np.r_[-np.inf, middles])
    highs = np.minimum(means + halves, np.r_[middles, np.inf])
    running = np.repeat(np.r_[0, np.cumsum(histogram.counts)], 2)[1:-1] / histogram.size
    below, above = np.interp([y - bandwidth, y + bandwidth], np.c_[lows, highs].ravel(), running)
    return np.asarray((above - below) / (2 * bandwidth))


def smoothed_gaussians(y: Array, atoms: Array, sigma: float, bandwidth: float) -> Array:
    """(points, atoms) what `kernel_density` is expected to give for rows from N(atom, σ²).

    Departure: the paper compares p̂ with a model as it stands. Passing the model through the
    same kernel removes the bandwidth's bias, and changes nothing in the limit.
    """
    offsets = np.abs(y[:, None] - atoms)
    inside = ndtr((bandwidth - offsets) / sigma) - ndtr((-bandwidth - offsets) / sigma)
    return np.asarray(inside / (2 * bandwidth))


@dataclass(frozen=True)
class JointTable:
    """Rows counted on the unit square, summed along x so that any window is one subtraction."""

    running: Array  # (CELLS + 1, CELLS)
    rows: Array  # (CELLS + 1,) its sums over y.

    @classmethod
    def of(cls, x_cells: Indices, y_cells: Indices, counts: Array | None, rounding: float) -> Self:
        table = np.bincount((x_cells + 1) * CELLS + y_cells, counts, (CELLS + 1) * CELLS)
        running = table.reshape(-1, CELLS).cumsum(axis=0, dtype=float)
        if (width := round(rounding * CELLS) | 1) > 1:
            running = uniform_filter1d(running, width, mode="constant")
        return cls(running, running.sum(axis=1))

    def windows(self, x: Array, bandwidth: float, least: float) -> tuple[Indices, Indices]:
        """The cells within `bandwidth` of each x.

        Departure: where that gives fewer than `least` rows, the window is widened.
        """
        reach = np.maximum(bandwidth, 0.5 / CELLS) * 1.2 ** np.arange(45)[:, None]
        starts, stops = cell_of(x - reach), cell_of(x + reach) + 1
        enough = self.rows[stops] - self.rows[starts] >= min(least, self.rows[-1]) * (1 - 1e-9)
        chosen = enough.argmax(axis=0), np.arange(len(x))
        return starts[chosen], stops[chosen]

    def counts(self, starts: Indices, stops: Indices) -> Array:
        """(windows, CELLS) the histogram of y in each window."""
        return np.asarray(np.maximum(self.running[stops] - self.running[starts], 0))

    def centres(self, starts: Indices, stops: Indices) -> Array:
        """The mean x of each window's rows."""
        moments = np.r_[0, np.cumsum(np.diff(self.rows) * cell_centres())]
        return np.asarray(
            (moments[stops] - moments[starts]) / (self.rows[stops] - self.rows[starts])
        )


def cell_of(unit: Array) -> Indices:
    return np.clip(unit * CELLS + _NUDGE, 0, CELLS - 1).astype(np.intp)


def cell_centres() -> Array:
    return (np.arange(CELLS) + 0.5) / CELLS


def conditional_density(counts: Array, y: Array, bandwidth: float) -> Array:
    """(windows, points) p̂(y | x) of (57), from each window's `counts`."""
    running = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    edges = np.linspace(0, 1, CELLS + 1)
    ends = np.array([y - bandwidth, y + bandwidth])
    inside = np.array([np.diff(np.interp(ends, edges, row), axis=0)[0] for row in running])
    return np.asarray(inside / (2 * bandwidth * running[:, -1:]))

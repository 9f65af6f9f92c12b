"""What repeated values mean: rounding, heaping on round numbers, or a point mass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array
from unbraid.core.screening import Screened

_PROBES = np.linspace(0, 1, 401)
_FEWEST_HEAPS = 4


@dataclass(frozen=True)
class Ties:
    """In the data's units."""

    resolution: float  # The step to which all values are rounded; 0 if they are not.
    heaping: float  # A coarser step to which some are; 0 if none.
    points: Array  # Values that occur far more often than their neighbours.
    excess: Array  # The share of each point's rows beyond what its neighbours have.

    @classmethod
    def of(cls, column: Screened, count: int | None) -> Self:
        probes = np.unique(column.quantile(_PROBES))
        if len(probes) <= max(count or 0, 2) and _rows(column, probes).sum() > 0.9999 * column.size:
            return cls(
                0.0, 0.0, np.empty(0), np.empty(0)
            )  # Each value is a group, not an interval.
        rows = _rows(column, probes)
        near, far = _neighbours(column, probes)
        heaps = probes[rows > 2 * near.max(axis=0) + 3 * np.sqrt(rows)]
        if len(heaps) >= _FEWEST_HEAPS:
            return cls(
                column.resolution, float(np.median(np.diff(heaps))), np.empty(0), np.empty(0)
            )
        # The counts of a steep but smooth density also rise from the next value but one.
        trend = np.maximum(near / (far + 1), 1)
        stands_out = rows > 3.5 * (near * trend).max(axis=0) + 2 * np.sqrt(rows)
        excess = 1 - near.max(axis=0) / np.maximum(rows, 1e-300)
        return cls(column.resolution, 0.0, probes[stands_out], excess[stands_out])


def _rows(column: Screened, at: Array) -> Array:
    """How many rows have each value."""
    ends = np.array([column.values.searchsorted(at), column.values.searchsorted(at, "right")])
    first, last = ends if column.cumulative is None else column.cumulative[ends]
    return np.asarray(last - first, dtype=float)


def _neighbours(column: Screened, at: Array) -> list[Array]:
    """The rows at the next value on each side (2, n), and at the one after; 0 past the ends."""
    values, below, above, found = column.values, at, at, []
    for _ in range(2):
        lower, higher = values.searchsorted(below) - 1, values.searchsorted(above, "right")
        below, above = values.take([lower, higher], mode="clip")
        found.append(_rows(column, np.array([below, above])) * [lower >= 0, higher < len(values)])
    return found

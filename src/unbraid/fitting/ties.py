"""What repeated values mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.screening import Screened

_MOST_VALUES, _MOST_DISTINCT = 40_000, 2000  # That suffice to judge rounding.
_ON_LATTICE, _SLACK = 0.8, 0.02  # The share of gaps that must be this near whole steps.
PROBES = np.linspace(0, 1, 401)  # Quantiles that find every value with 0.25% of the rows.
_FEWEST_HEAPS, _FEWEST_FRACTIONS = 4, 40  # Fewer ties make no pattern, and are piles.
_PILE, _PILE_AT_END = 3.5, 1.5  # Times the rows of its neighbours, for a value to be a pile.


@dataclass(frozen=True)
class Ties:
    """Rounding, heaping on round numbers, or piles."""

    step: float = 0.0
    ratio: float = 1.0
    heap: float | None = None  # One of the heaps, which lie `step` apart, if only some are rounded.
    piles: tuple[float, ...] = ()  # Values that occur far more often than their neighbours.
    are_fractions: bool = False  # Whether the values are ratios of small whole numbers.

    @classmethod
    def of(cls, column: Screened, count: int | None = None, is_weighted: bool = False) -> Self:
        if is_weighted:  # A heavy weight is no tie.
            column = Screened(column.values, None)
        probes = np.unique(column.quantile(PROBES))
        rows = column.rows_at(probes)
        if len(probes) <= max(count or 0, 2) and rows.sum() >= column.size * (1 - 1e-9):
            return cls(piles=tuple(probes))  # Each value is a group.
        near, far = _neighbours(column, probes)
        heaps = probes[rows > 2 * near.max(axis=0) + 3 * np.sqrt(rows)]
        step, ratio = rounding(column)
        is_inner = (column.low < heaps) & (heaps < column.high)
        if not step and is_inner.any() and np.median(rows) > 2 and len(probes) > _FEWEST_FRACTIONS:
            # Most values are tied, but on no lattice, as fractions are: the commonest lie alone.
            common = probes[np.argsort(-rows)[:_FEWEST_HEAPS]]
            before = column.values[np.maximum(column.values.searchsorted(common) - 1, 0)]
            after = column.values.take(column.values.searchsorted(common, "right"), mode="clip")
            step = 2 * float(np.max([common - before, after - common]))
            return cls(step, heap=float(common[0]), are_fractions=True)
        if len(heaps) >= _FEWEST_HEAPS:
            return cls(float(np.median(np.diff(heaps))), heap=float(heaps[0]))
        # The counts of a steep but smooth density also rise from the next value but one.
        expected = (near * np.maximum(near / (far + 1), 1)).max(axis=0)
        factor = np.where((probes == column.low) | (probes == column.high), _PILE_AT_END, _PILE)
        piles = tuple(probes[rows > factor * expected + 2 * np.sqrt(rows)])
        return cls(step, ratio, piles=piles)


def rounding(column: Screened) -> tuple[float, float]:
    """The step to which values are rounded, or else the ratio to whose powers they are."""
    values = column.values
    distinct = (
        values[np.r_[True, values[1:] != values[:-1]]]
        if len(values) < _MOST_VALUES
        else np.unique(
            np.r_[values[: _MOST_VALUES // 2], values[:: 2 * len(values) // _MOST_VALUES]]
        )
    )
    distinct = distinct[:_MOST_DISTINCT]
    if len(distinct) == 1:
        return 0.0, 1.0
    if distinct[0] > 0 and len(distinct) > 3 and (step := _lattice(np.log(distinct), 0.5)) > 0.3:
        return 0.0, float(np.exp(step))
    return _lattice(distinct, 0.1) or _lattice(distinct, 0), 1.0


def _lattice(distinct: Array, rank: float) -> float:
    """The step between ascending values, if they lie on a lattice. `rank` picks the trial gap."""
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-9 * np.ptp(distinct)]
    step = np.quantile(gaps, rank, method="lower")
    multiples = gaps / step
    is_whole = np.abs(multiples - np.maximum(np.round(multiples), 1)) < _SLACK
    return float(f"{step:.9g}") if is_whole.mean() > _ON_LATTICE else 0.0


def _neighbours(column: Screened, at: Array) -> list[Array]:
    """The rows at the next value on each side (2, n), and at the one after; 0 past the ends."""
    values, below, above, found = column.values, at, at, []
    for _ in range(2):
        lower, higher = values.searchsorted(below) - 1, values.searchsorted(above, "right")
        below, above = values.take([lower, higher], mode="clip")
        found.append(column.rows_at(np.array([below, above])) * [lower >= 0, higher < len(values)])
    return found

"""A first look at one column: its range without strays, its quantiles, and its rounding."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Mask

_CODE = re.compile(r"-9|-?99+(\.9+)?|-?(777+|888+|99+[78])")  # Usual codes for "no value".
_BREAK = 2.0  # A gap this many times the range so far cuts off what lies beyond it.
_FAR = 20.0  # One repeated value this many ranges away is a code, however it is spelt.
_SMALLEST_GROUP = 5
_PROBE = 4096  # Distinct values that suffice to judge rounding.


@dataclass(frozen=True)
class Screened:
    """A column in ascending order. Nothing here depends on row order or on how rows are counted."""

    values: Array
    cumulative: Array | None  # Running counts from 0, one longer than `values`; None: 1 each.

    @property
    def low(self) -> float:
        return float(self.values[0])

    @property
    def high(self) -> float:
        return float(self.values[-1])

    @property
    def size(self) -> float:
        return self.count(0, len(self.values))

    @property
    def centre(self) -> float:
        return float(self.quantile(0.5))

    @cached_property
    def scale(self) -> float:
        """The central 80% range, or the narrowest wider one that is not 0."""
        widths = np.diff(self.quantile(np.array([[0.1, 0.9], [0.01, 0.99], [0, 1]])))[:, 0]
        return float(widths[np.argmax(widths > 0)])

    @cached_property
    def resolution(self) -> float:
        """The step to which values are rounded; 0 if they are not."""
        if np.count_nonzero(np.diff(self.values[:: len(self.values) // (4 * _PROBE) + 1])) > _PROBE:
            return 0.0
        distinct = self.values[np.r_[True, self.values[1:] != self.values[:-1]]]
        if not 1 < len(distinct) <= _PROBE:
            return 0.0
        gaps = np.diff(distinct)
        gaps = gaps[gaps > 1e-9 * np.ptp(distinct)]
        step = np.quantile(gaps, 0.1, method="lower")
        multiples = gaps / step
        if np.mean(np.abs(multiples - np.maximum(np.round(multiples), 1)) < 0.02) > 0.8:
            return float(step)
        return float(np.median(gaps)) if self.size >= 3 * len(distinct) else 0.0

    def contains(self, values: Array) -> Mask:
        return (self.low <= values) & (values <= self.high)

    def count(self, start: int, stop: int) -> float:
        """The rows that values[start:stop] stand for."""
        if self.cumulative is None:
            return float(stop - start)
        return float(self.cumulative[stop] - self.cumulative[start])

    def quantile(self, probability: Array | float) -> Array:
        rank = np.asarray(probability) * self.size * (1 + 1e-12)
        if self.cumulative is not None:
            rank = np.searchsorted(self.cumulative, self.cumulative[0] + rank, side="right") - 1
        return np.asarray(self.values[np.minimum(rank.astype(np.intp), len(self.values) - 1)])

    def part(self, start: int, stop: int) -> Self:
        cumulative = None if self.cumulative is None else self.cumulative[start : stop + 1]
        return type(self)(self.values[start:stop], cumulative)


def screen(values: Array, counts: Array | None = None, least_share: float = 0.0) -> Screened:
    """The column without its strays: sentinel codes, and the few values far from all others.

    Far values stay if they keep together as a group that holds `least_share` of the rows.
    """
    if counts is None:
        whole = Screened(np.sort(values), None)
    else:
        order = np.argsort(values)
        whole = Screened(values[order], np.r_[0.0, np.cumsum(counts[order])])
    column = _without_codes(whole)
    least = max(_SMALLEST_GROUP, least_share * column.size)
    length = len(column.values)
    kept = column.part(length - _reach(column, -1, least), _reach(column, 1, least))
    return kept if kept.low < kept.high else whole


def _without_codes(column: Screened) -> Screened:
    """Drop a lowest or highest value such as -999 that stands apart, however often it occurs."""
    values, length = column.values, len(column.values)
    lowest, highest = np.searchsorted(values, column.low, "right"), values.searchsorted(column.high)
    for code, start, stop in ((column.low, int(lowest), length), (column.high, 0, int(highest))):
        if start < stop and _CODE.fullmatch(f"{code:.12g}"):
            rest = column.part(start, stop)
            gap = max(rest.low - code, code - rest.high)
            if rest.scale > 0 and gap > max(0.3 * rest.scale, 0.25 * abs(code)):
                return _without_codes(rest)
    return column


def _reach(column: Screened, direction: int, least: float) -> int:
    """How many values, counted from the other end, come before the strays on one side."""
    values, length = column.values[::direction], len(column.values)
    inner, outer = column.quantile(np.array([0.1, 0.9]))[::direction]
    if direction > 0:
        first = int(column.values.searchsorted(outer, "right")) - 1
    else:
        first = length - 1 - int(column.values.searchsorted(outer))
    tail = (values[first:] - inner) * direction
    ranges = np.maximum(tail[:-1], column.scale if inner == outer else 0)
    for last in np.flatnonzero(np.diff(tail) > _BREAK * ranges):
        stop = first + int(last) + 1
        rows = column.count(stop, length) if direction > 0 else column.count(0, length - stop)
        gap, spacings = tail[last + 1] - tail[last], np.diff(np.unique(tail[last + 1 :]))
        if len(spacings) < _SMALLEST_GROUP - 1:
            is_group = gap < _FAR * ranges[last]
        else:
            is_group = gap > 10 * np.median(spacings)
        if rows < least or not is_group:
            return stop
    return length

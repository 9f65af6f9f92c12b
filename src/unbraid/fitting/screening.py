"""A first look at one column: its quantiles, and its range without strays."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices

_CODE = re.compile(r"-9|-?99+(\.9+)?|-?(777+|888+|99+[78])")  # Usual codes for "no value".
_CODE_GAP = 0.3  # A code lies this share of itself, and of the range, from every other value.
_BREAK = 2.0  # A gap this many times the range so far may cut off what lies beyond it.
_FAR = 20.0  # A few repeated values this many ranges away are codes, however they are spelt.
_SMALLEST_GROUP = 5  # Fewer far rows are strays.
_TIGHT, _SIZEABLE = 10.0, 0.03  # Far values are a group if the gap is this many of their spacings,
# or if they are this share of the rows.
_DECADES = 4.0  # Values whose 1st and 99th percentiles differ by this factor may suit logs.


@dataclass(frozen=True)
class Screened:
    """A column in ascending order. Nothing here depends on row order or on how rows are counted."""

    values: Array
    cumulative: Array | None  # Running counts from 0, one longer than `values`; None: 1 each.

    @classmethod
    def of(cls, values: Array, counts: Array | None = None) -> Self:
        if counts is None:
            return cls(np.sort(values), None)
        order = np.argsort(values)
        return cls(values[order], np.r_[0.0, np.cumsum(counts[order])])

    @property
    def low(self) -> float:
        return float(self.values[0])

    @property
    def high(self) -> float:
        return float(self.values[-1])

    @property
    def size(self) -> float:
        return float(self.count(0, len(self.values)))

    @cached_property
    def width(self) -> float:
        """The central 80% range, or the narrowest wider one that is not 0."""
        return central_width(self.quantile(np.linspace(0, 1, 101)))

    @cached_property
    def spans_decades(self) -> bool:
        positive = self.part(int(self.values.searchsorted(0, "right")), len(self.values))
        if self.low < 0 or not len(positive.values):
            return False
        low, high = positive.quantile(np.array([0.01, 0.99]))
        return bool(high > _DECADES * low or positive.high > _DECADES**2 * low)

    def count(self, start: Indices | int, stop: Indices | int) -> Array:
        """The rows that values[start:stop] stand for."""
        if self.cumulative is None:
            return np.subtract(stop, start, dtype=float)
        return np.asarray(self.cumulative[stop] - self.cumulative[start])

    def rows_at(self, values: Array) -> Array:
        return self.count(
            self.values.searchsorted(values), self.values.searchsorted(values, "right")
        )

    def quantile(self, probability: Array | float) -> Array:
        rank = np.asarray(probability) * self.size * (1 + 1e-12)
        if self.cumulative is not None:
            rank = np.searchsorted(self.cumulative, self.cumulative[0] + rank, side="right") - 1
        return np.asarray(self.values[np.minimum(rank.astype(np.intp), len(self.values) - 1)])

    def part(self, start: int, stop: int) -> Self:
        cumulative = None if self.cumulative is None else self.cumulative[start : stop + 1]
        return type(self)(self.values[start:stop], cumulative)

    def without_strays(self, least_share: float = 0.0) -> "Screened":
        """Without sentinel codes, nor the few values that lie far from all others.

        Far values stay if they could be a group that holds `least_share` of the rows.
        """
        column = _without_codes(self)
        least, length = max(_SMALLEST_GROUP, least_share * column.size), len(column.values)
        kept = column.part(length - _reach(column, -1, least), _reach(column, 1, least))
        return kept if kept.low < kept.high else self


def central_width(percentiles: Array) -> float:
    widths = percentiles[[-11, -2, -1]] - percentiles[[10, 1, 0]]
    return float(widths[np.argmax(widths > 0)])


def _without_codes(column: Screened) -> Screened:
    """Drop a lowest or highest value such as -999 that stands apart, however often it occurs."""
    values, length = column.values, len(column.values)
    lowest, highest = np.searchsorted(values, column.low, "right"), values.searchsorted(column.high)
    for code, start, stop in ((column.low, int(lowest), length), (column.high, 0, int(highest))):
        if start < stop and _CODE.fullmatch(f"{code:.12g}"):
            rest = column.part(start, stop)
            gap = max(rest.low - code, code - rest.high)
            if rest.width > 0 and gap > _CODE_GAP * max(rest.width, abs(code)):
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
    tail, width = (values[first:] - inner) * direction, column.width
    if column.spans_decades and direction > 0:  # What is far in a line may be near in logs.
        least_positive = values[values.searchsorted(0, "right")]
        tail = np.log(np.maximum(values[first:], least_positive) / max(inner, least_positive))
        width = np.log(_DECADES)
    ranges = np.maximum(tail[:-1], width if inner == outer or column.spans_decades else 0)
    for last in np.flatnonzero(np.diff(tail) > _BREAK * ranges):
        stop = first + int(last) + 1
        rows = column.count(stop, length) if direction > 0 else column.count(0, length - stop)
        gap, spacings = tail[last + 1] - tail[last], np.diff(np.unique(tail[last + 1 :]))
        if len(spacings) < _SMALLEST_GROUP - 1:
            is_group = gap < _FAR * ranges[last]
        else:
            is_group = gap > _TIGHT * np.median(spacings) or rows > _SIZEABLE * column.size
        if rows < least or not is_group:
            return stop
    return length

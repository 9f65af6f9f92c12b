"""Numbers, dates and users' own text, as they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import floor, log10
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from unbraid.record import XValue
from unbraid.results import RegressionResult, Result

LONGEST_NAME = 60

Table = dict[str, list[str]]  # Cells by heading.

_IN_SENTENCE = 6
_YEARS = (1500, 2200)
_CLOCK_DAY = date(1970, 1, 1)  # Where a time without a day falls.


def plain(text: str, longest: int = LONGEST_NAME) -> str:
    """Users' text on one short line, without characters that a terminal or XML would act on."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def noun(fit: Result) -> str:
    """What a reader calls a component of this fit."""
    return {"regression": "curve", "additive": "component"}.get(getattr(fit, "model", ""), "group")


def is_counted(fit: Result) -> bool:
    return fit.settings.family != "continuous"


def quantity(fit: Result) -> str:
    """What the fit's heights and means are values of."""
    size = fit.exposure_name or fit.trials_name
    return plain(fit.y_name) + (f" / {plain(size)}" if size else "")


def component_name(fit: Result, k: int) -> str:
    """The component's index, as in warnings and labels, and its known label if it has one."""
    name = fit.names[k]
    return f"{k} ({plain(name, 24)})" if name else str(k)


def counted(count: float, noun: str) -> str:
    return f"1 {noun}" if round(count) == 1 else f"{count:,.0f} {noun}s"


def listed(items: Sequence[str]) -> str:
    """The items may hold an "and" of their own, so a comma parts even two."""
    return ", and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def some(items: list[str]) -> str:
    """A list that stays short enough for a sentence."""
    if len(items) > _IN_SENTENCE + 1:
        items = [*items[:_IN_SENTENCE], f"{len(items) - _IN_SENTENCE} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def percent(share: float) -> str:
    """Never rounded to none or all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


@dataclass(frozen=True)
class Notation:
    """How every number of one quantity is written: with commas, unless they could all be years."""

    grouping: str = ","

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        return cls("" if _YEARS[0] <= np.min(values) and np.max(values) <= _YEARS[1] else ",")

    def span(self, *values: float, scale: float = 0.0) -> str:
        """A value, or "low to high", to the third significant digit of `scale`.

        The scale is by default each value itself. Decimals that are all zeros are left out.
        """
        ends = [_rounded(value, scale or value or 1) for value in (min(values), max(values))]
        is_whole = all(value.is_integer() for value, _ in ends)
        texts = [self._text(value, 0 if is_whole else decimals) for value, decimals in ends]
        return " to ".join(dict.fromkeys(texts))

    def _text(self, value: float, decimals: int) -> str:
        if decimals > 6 or abs(value) >= 1e15:
            return f"{value:.15g}"
        return f"{value:{self.grouping}.{max(decimals, 0)}f}"


number = Notation().span


def _rounded(value: float, scale: float) -> tuple[float, int]:
    decimals = 2 - floor(log10(abs(scale)))
    return round(float(value), decimals) + 0.0, decimals  # The sum turns -0 into 0.


def is_clock(fit: RegressionResult) -> bool:
    """Whether x held times of day without dates."""
    return fit.x_is_time and all(end.date() == _CLOCK_DAY for end in fit.grid[[0, -1]].tolist())


def position(fit: RegressionResult, *xs: XValue) -> str:
    """A value of x, or the range between two, as exactly as the fit's range calls for."""
    first, last = fit.grid[[0, -1]].tolist()
    span = last - first
    if numbers := [x for x in xs if not isinstance(x, datetime)]:
        scale = 0 if fit.settings.x_scale == "log" else span
        return Notation.of([first, last]).span(*numbers, scale=scale)
    day = "" if is_clock(fit) else "%Y-%m-%d"
    time = "" if span > timedelta(days=30) else "%H:%M" if span > timedelta(hours=1) else "%H:%M:%S"
    return " to ".join(format(x, f"{day} {time}".strip()) for x in xs)


def place_name(fit: RegressionResult, x: XValue) -> str:
    return f"{plain(fit.x_name)} = {position(fit, x)}"

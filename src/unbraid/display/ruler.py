"""Axes on the scale of a fit: linear, log or logit. Data keep their own units on all of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from unbraid.arrays import Array
from unbraid.display import style
from unbraid.model.scale import Scale

_APART = 0.07  # Of the axis: how far a bound of the scale is drawn from the values inside.
_STEPS = (
    (1, 2, 3, 4, 5, 6, 7, 8, 9),
    (1, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)  # Of ticks within a decade.


@dataclass(frozen=True)
class Ruler:
    """A log or logit axis never reaches its bounds, so a value such as 0 gets its own place."""

    scale: Scale
    low: float
    high: float
    has_floor: bool = False  # Whether `low` stands for 0.
    has_ceiling: bool = False  # Whether `high` stands for the whole.

    @classmethod
    def of(cls, scale: Scale, values: Array) -> Self:
        """With room for these values."""
        scale = replace(scale, circle=None)
        links = scale.forward(values)
        inside = links[np.isfinite(links)]
        if not len(inside):
            return cls.of(Scale(), values)
        has_bounds = (links == -np.inf).any(), (links == np.inf).any()
        ends = np.where(has_bounds, style.padded(inside, _APART), [inside.min(), inside.max()])
        low, high = scale.inverse(ends)
        return cls(scale, low, high, *has_bounds)

    def place(self, values: Array) -> Array:
        """Where values are drawn."""
        return values.clip(
            self.low if self.has_floor else -np.inf, self.high if self.has_ceiling else np.inf
        )

    def value(self, places: Array) -> Array:
        """What is drawn at these places: near a bound's, the bound itself."""
        links = self.scale.forward(places)
        ends = self.scale.forward(np.array([self.low, self.high]))
        near = np.ptp(ends) * _APART / 2
        places = np.where(self.has_floor & (links < ends[0] + near), 0, places)
        return np.where(self.has_ceiling & (links > ends[1] - near), self.scale.whole, places)

    def lay(self, axes: Axes, name: str, margin: float = 0.04, most_ticks: int = 9) -> None:
        """Give the "x" or "y" axis this scale, range and ticks."""
        axis, scale = getattr(axes, f"{name}axis"), self.scale
        ends = scale.inverse(
            np.array(style.padded(scale.forward(np.array([self.low, self.high])), margin))
        )
        if scale.name == "logit" and scale.whole != 1:
            functions = (lambda y: scale.forward(y).clip(-1000, 1000), scale.inverse)
            getattr(axes, f"set_{name}scale")("function", functions=functions)
        elif scale.name != "linear":
            axes.set(**{f"{name}scale": scale.name})
        axes.set(**{f"{name}lim": ends})
        if scale.name == "linear":
            style.write_ticks(axis, ends)
            return
        bounds = {self.low: 0.0} if self.has_floor else {}
        bounds |= {self.high: scale.whole} if self.has_ceiling else {}
        ticks = self._ticks(
            axis, most_ticks // 2 + 1 if name == "x" and style.is_narrow(axes) else most_ticks
        )
        for bound in bounds:
            ticks = ticks[
                np.abs(to_frame(axis, ticks) - to_frame(axis, np.array([bound]))) > _APART * 0.8
            ]
        axis.set_major_locator(FixedLocator([*ticks, *bounds]))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{bounds.get(tick, tick):,.9g}"))

    def _ticks(self, axis: Axis, most: int) -> Array:
        """The finest round values that do not crowd."""
        low, high = axis.get_view_interval()
        whole, is_logit = self.scale.whole, self.scale.name == "logit"
        nearest = min(low, whole - high) if is_logit else low
        decades = 10.0 ** np.arange(np.floor(np.log10(max(nearest, 1e-300))), np.log10(high) + 1)
        for steps in _STEPS:
            ticks = np.outer(decades, steps).ravel()
            if is_logit:
                ticks = ticks[ticks < whole / 2]
                ticks = np.r_[ticks, whole / 2, whole - ticks[::-1]]
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            if len(ticks) < 2 and steps == _STEPS[0]:
                return np.asarray(MaxNLocator(most - 3).tick_values(low, high)[1:-1])
            if (
                np.diff(to_frame(axis, ticks)).min(initial=1) > 0.6 / most
                and len(ticks) <= most + 2
            ):
                break
        return np.asarray(ticks[:: len(ticks) // (most + 2) + 1])


def to_frame(axis: Axis, values: Array) -> Array:
    """From 0 to 1 along the axis."""
    forward = axis.get_transform().transform
    low, high = forward(np.array(axis.get_view_interval()))
    return np.asarray((forward(values) - low) / (high - low))


def from_frame(axis: Axis, shares: Array) -> Array:
    transform = axis.get_transform()
    low, high = transform.transform(np.array(axis.get_view_interval()))
    return np.asarray(transform.inverted().transform(low + shares * (high - low)))

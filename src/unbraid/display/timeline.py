"""The x axis. Fits count dates in seconds, and Matplotlib counts them in days."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter, date2num

from unbraid.arrays import DAY, Array, Column, read_column


def to_axis(x: Array, is_time: bool) -> Array:
    return x / DAY + _origin() if is_time else x


def from_axis(x: Array, is_time: bool) -> Array:
    return (x - _origin()) * DAY if is_time else x


def place(x: Column) -> Array:
    """Where a result's own values of x lie on the axis."""
    return to_axis(*read_column(x, "x"))


def show_dates(axes: Axes, most_ticks: int, is_clock: bool) -> None:
    locator = AutoDateLocator(minticks=max(most_ticks // 2 - 1, 2), maxticks=most_ticks)  # type: ignore[no-untyped-call]
    clock = "%H:%M" if np.ptp(axes.get_xlim()) * DAY > 60 * most_ticks else "%H:%M:%S"
    formatter = DateFormatter(clock) if is_clock else ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)


def _origin() -> float:
    return float(date2num(np.datetime64(0, "s")))  # type: ignore[no-untyped-call]

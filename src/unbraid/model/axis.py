"""How values of x become standard units, which run from 0 to 1 across the fitted rows."""

from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_time: bool = False
    """Whether x holds dates, as seconds since 1970."""
    is_log: bool = False
    name: str = "x"
    levels: tuple[str, ...] = ()
    """Of a category, whose values are their numbers."""

    def standard(self, x: Array) -> Array:
        if self.levels:
            return x
        if not self.is_log:
            return (x - self.low) / (self.high - self.low)
        # Below the data it goes on straight, so that 0 has a place.
        ratios = x / self.low
        logs = np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0)
        return np.asarray(logs / np.log(self.high / self.low))

    def original(self, x: Array) -> Array:
        if self.is_log:
            return np.asarray(self.low ** (1 - x) * self.high**x)
        return (1 - x) * self.low + x * self.high


def standard(axes: tuple[Axis, ...], x: Array) -> Array:
    """Of one column (n,), or of several (n, covariates)."""
    if x.ndim == 1:
        return axes[0].standard(x)
    return np.column_stack([axis.standard(column) for axis, column in zip(axes, x.T, strict=True)])

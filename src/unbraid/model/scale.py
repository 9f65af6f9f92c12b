"""The scales on which values may be fitted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from unbraid.arrays import Array

_LARGEST_LOG = 340.0  # Squares of its exponential stay finite.


@dataclass(frozen=True)
class Scale:
    name: Literal["linear", "log", "logit"] = "linear"
    whole: float = 1.0
    """On the logit scale, what stands for all: 1, or 100 for percentages."""
    circle: tuple[float, float] | None = None
    """For an angle, where its circle is cut open, and its period."""

    def forward(self, y: Array) -> Array:
        """A value at or past a bound of the scale is infinite."""
        if self.name == "linear":
            return (
                y if self.circle is None else self.circle[0] + (y - self.circle[0]) % self.circle[1]
            )
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(y, 0))
            return logs if self.name == "log" else logs - np.log(np.maximum(self.whole - y, 0))

    def inverse(self, values: Array) -> Array:
        """Angles stay on the opened circle, so that a curve or an interval does not jump."""
        if self.name == "linear":
            return values
        if self.name == "log":
            return np.exp(np.minimum(values, _LARGEST_LOG))
        return np.asarray(self.whole * expit(values))

    def slope(self, y: Array) -> Array:
        """Of `forward`."""
        if self.name == "linear":
            return np.ones_like(y)
        room = y if self.name == "log" else y * (1 - y / self.whole)
        return 1 / np.maximum(room, np.exp(-_LARGEST_LOG))

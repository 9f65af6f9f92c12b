"""The Gaussian kernel, at an exact value and over an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array
from unbraid.model.shape import LOG_ROOT_TAU

_NARROWEST = 1e-12  # In σ: Φ could not tell the ends of a narrower interval apart.
_LEAST_INFORMATION = 0.01  # Without it, one step would take a censored curve back to its prior.
_TINY = float(np.finfo(float).tiny)
_TAIL = 35.0  # In σ: the normal distribution function underflows soon after.


@dataclass(frozen=True)
class Exact:
    """q = φ(z) / σ, with z = (y − μ) / σ."""

    z: Array
    sigmas: Array

    @property
    def log(self) -> Array:
        logs = self.z * self.z
        logs *= -0.5
        logs -= np.log(self.sigmas) + LOG_ROOT_TAU
        return logs

    @property
    def shift(self) -> Array:
        return self.z * (1 / self.sigmas)

    @property
    def stretch(self) -> Array:
        return self.z * self.z - 1

    @property
    def information(self) -> Array:
        return self.sigmas**-2


class Interval:
    """q = Φ(b) − Φ(a), for an interval from a to b in units of σ around μ."""

    def __init__(self, middles: Array, half_widths: Array, sigmas: Array) -> None:
        """`middles` are measured from μ."""
        # Mirror each interval into the lower tail, where Φ is precise, and draw far ones in.
        self._middles, self._sigmas = middles, sigmas
        near = (half_widths - np.abs(middles)) / sigmas
        self._b = np.maximum(near, -_TAIL)
        self._a = np.maximum(
            self._b - np.maximum(half_widths * (2 / sigmas), _NARROWEST), -_TAIL - 2
        )
        self._q = ndtr(self._b) - ndtr(self._a) + _TINY
        self.log = np.log(self._q) + (self._b - near) * (self._b + near) / 2

    @cached_property
    def _hazards(self) -> tuple[Array, Array]:
        """φ(a) / q and φ(b) / q"""
        a, b, factor = self._a, np.minimum(self._b, _TAIL), np.exp(-LOG_ROOT_TAU) / self._q
        return np.exp(a * a / -2) * factor, np.exp(b * b / -2) * factor

    @property
    def shift(self) -> Array:
        return np.asarray(
            np.copysign(self._hazards[1] - self._hazards[0], self._middles) / self._sigmas
        )

    @property
    def stretch(self) -> Array:
        return np.asarray(self._a * self._hazards[0] - self._b * self._hazards[1])

    @property
    def information(self) -> Array:
        """(1 − Var(z | a < z < b)) / σ². Far past a limit, a row says nothing of where μ is."""
        explained = (self._hazards[0] - self._hazards[1]) ** 2 - self.stretch
        return np.asarray(np.clip(explained, _LEAST_INFORMATION, 1) / self._sigmas**2)

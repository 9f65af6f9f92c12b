"""The Gaussian kernel, at an exact value and over an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array
from unbraid.model.shape import LOG_ROOT_TAU

_NARROWEST = 1e-12  # In σ: Φ could not tell the ends of a narrower interval apart.
_LEAST_INFORMATION = 0.01  # Without it, one step would take a censored curve back to its prior.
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

    def __init__(self, low: Array, high: Array, sigmas: Array) -> None:
        # Mirror each interval into the lower tail, where Φ is precise, and draw far ones in.
        self._side = np.copysign(1.0, -(low + high))
        near = np.minimum(high, -low)
        drawn_in = np.maximum(-_TAIL - near, 0)
        self._b = near + drawn_in
        self._a = np.maximum(self._b - np.maximum(high - low, _NARROWEST), -_TAIL - 2)
        self._q = np.maximum(ndtr(self._b) - ndtr(self._a), np.finfo(float).tiny)
        self.log = np.log(self._q) - drawn_in * (_TAIL + drawn_in / 2)
        self._sigmas = sigmas

    @cached_property
    def _hazards(self) -> tuple[Array, Array]:
        """φ(a) / q and φ(b) / q"""
        a, b = self._a, np.minimum(self._b, _TAIL)
        return np.exp(-a * a / 2 - LOG_ROOT_TAU) / self._q, np.exp(
            -b * b / 2 - LOG_ROOT_TAU
        ) / self._q

    @property
    def shift(self) -> Array:
        return np.asarray((self._hazards[0] - self._hazards[1]) * (self._side / self._sigmas))

    @property
    def stretch(self) -> Array:
        return np.asarray(self._a * self._hazards[0] - self._b * self._hazards[1])

    @property
    def information(self) -> Array:
        """(1 − Var(z | a < z < b)) / σ². Far past a limit, a row says nothing of where μ is."""
        explained = (self._hazards[0] - self._hazards[1]) ** 2 - self.stretch
        return np.asarray(np.clip(explained, _LEAST_INFORMATION, 1) / self._sigmas**2)

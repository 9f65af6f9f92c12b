"""The forms that a group's mixing measure takes.

Each expands to a `table` (3, J) of Gaussian atoms: count, position and σ. Its `chain`
(parameters, 3, J) says how a unit step in each parameter moves each atom's log count, position
(in σ) and log σ. The last `n_widths` parameters are log widths.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import quantiles
from unbraid.results.density import Density

_BLUR = 0.6  # Atoms this wide, in units of their spacing, add up without a ripple.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2  # A slab's atoms crowd at its ends.
_SCORES = np.linspace(-4.2, 4.2, 29)  # Of a standard normal.
_NUDGE = 1e-6
_NUDGES = _NUDGE * np.eye(6, 5, -1)


@dataclass(frozen=True)
class Shape(ABC):
    parameters: Array
    floors: Array | float  # The least σ.

    @property
    @abstractmethod
    def n_widths(self) -> int: ...

    @property
    @abstractmethod
    def table(self) -> Array: ...

    @property
    @abstractmethod
    def chain(self) -> Array: ...

    @abstractmethod
    def moved(self, step: Array) -> Self: ...

    @property
    def rows(self) -> float:
        return float(self.table[0].sum())

    @property
    def density(self) -> Density:
        counts, atoms, sigmas = self.table
        return Density(atoms=atoms, masses=counts / counts.sum(), sigmas=sigmas)


class Atoms(Shape):
    """A few free Gaussians: each has a log count, a position and a log width above its floor."""

    @classmethod
    def of(cls, density: Density, rows: float, floors: Array) -> Self:
        excess = np.maximum(density.sigmas**2 - floors**2, 0.02 * floors**2)
        counts = np.maximum(rows * density.masses, 1e-9)
        return cls(np.concatenate([np.log(counts), density.atoms, np.log(excess) / 2]), floors)

    @property
    def n_widths(self) -> int:
        return len(self.parameters) // 3

    @cached_property
    def table(self) -> Array:
        log_counts, positions, log_widths = self.parameters.reshape(3, -1)
        return np.array([np.exp(log_counts), positions, np.hypot(np.exp(log_widths), self.floors)])

    @cached_property
    def chain(self) -> Array:
        chain = np.eye(len(self.parameters)).reshape(-1, 3, self.n_widths)
        chain[:, 2] *= 1 - (self.floors / self.table[2]) ** 2
        return chain

    def moved(self, step: Array) -> Self:
        step = step.reshape(3, -1).copy()
        step[1] *= self.table[2]
        return replace(self, parameters=self.parameters + step.ravel())


class Smooth(Shape):
    """A family with five parameters, for shapes that would take many free atoms."""

    @classmethod
    @abstractmethod
    def like(cls, histogram: Histogram, floor: float) -> Self:
        """A rough match."""

    @abstractmethod
    def _atoms(self, parameters: Array) -> tuple[Array, Array, Array]:
        """Log counts, positions and variances, each (sets, J), for `parameters` (5, sets, 1)."""

    @property
    @abstractmethod
    def _units(self) -> Array:
        """A large step in each parameter."""

    @cached_property
    def _nudged(self) -> tuple[Array, Array, Array]:
        sets = self.parameters + _NUDGES * self._units
        log_counts, positions, variances = self._atoms(sets.T[:, :, None])
        return log_counts, positions, np.sqrt(variances + self.floors**2)

    @cached_property
    def table(self) -> Array:
        log_counts, positions, sigmas = self._nudged
        return np.array([np.exp(log_counts[0]), positions[0], sigmas[0]])

    @cached_property
    def chain(self) -> Array:
        nudged = np.array(self._nudged).swapaxes(0, 1)
        chain = (nudged[1:] - nudged[0]) / _NUDGE
        chain[:, 1:] /= nudged[0, 2]
        return np.asarray(chain)

    def moved(self, step: Array) -> Self:
        return replace(self, parameters=self.parameters + step * self._units)


class Slab(Smooth):
    """Flat or exponential on an interval, and blurred: a G with a density, as in Lemma 5.9.

    The parameters are the log count, the log density's slope, the two ends, and the log width
    of the blur.
    """

    n_widths = 1

    @classmethod
    def like(cls, histogram: Histogram, floor: float) -> Self:
        outermost = min(0.5 / histogram.size, 0.01)
        marks = quantiles(histogram, np.array([outermost, 0.01, 0.1, 0.9, 0.99, 1 - outermost]))
        blur = min(marks[2] - marks[1], marks[4] - marks[3]) / 2 + floor
        low = min(marks[1], marks[0] + 2.5 * blur) - floor
        high = max(marks[4], marks[5] - 2.5 * blur) + floor
        mean = histogram.counts @ histogram.means / histogram.size
        lean = np.clip((mean - low) / (high - low) - 0.5, -0.4, 0.4)
        tilt = 12 * lean / (1 - 2.5 * lean**2)
        return cls(
            np.array([np.log(histogram.size), tilt / (high - low), low, high, np.log(blur)]), floor
        )

    def _atoms(self, parameters: Array) -> tuple[Array, Array, Array]:
        log_count, rate, low, high, log_width = parameters
        tilt = np.clip(rate * (high - low), -30, 30)
        crowding = tilt / 2.5 + 1e-12  # Atoms also gather towards the dense end.
        edges = np.log1p(_EDGES * np.expm1(crowding)) / crowding
        nodes, spacings = (edges[:, 1:] + edges[:, :-1]) / 2, edges[:, 1:] - edges[:, :-1]
        masses = spacings * np.exp(tilt * nodes)
        return (
            log_count + np.log(masses / masses.sum(axis=1, keepdims=True)),
            low + (high - low) * nodes,
            np.exp(2 * log_width) + (_BLUR * (high - low) * spacings) ** 2,
        )

    @property
    def _units(self) -> Array:
        stride = (self.parameters[3] - self.parameters[2]) / 4
        return np.array([1, 1 / stride, stride, stride, 1])


class Bell(Smooth):
    """A normal score z, stretched: y grows at the rate s · exp(a z + b z²).

    It comes close to the lognormal, gamma, beta and Student's t. The parameters are the log
    count, the median, log s, a and b.
    """

    n_widths = 0

    @classmethod
    def like(cls, histogram: Histogram, floor: float) -> Self:
        marks = quantiles(histogram, ndtr(np.arange(-2.0, 3.0)))
        logs = np.log(np.diff(marks) + floor)
        skew, tails = np.array([[-0.3, -0.1, 0.1, 0.3], [0.25, -0.25, -0.25, 0.25]]) @ logs
        slope = logs.mean() - 1.33 * tails
        shape = np.clip([skew, tails], [-2.5, -0.25], [2.5, 0.6])
        return cls(np.array([np.log(histogram.size), marks[2], slope, *shape]), floor)

    def _atoms(self, parameters: Array) -> tuple[Array, Array, Array]:
        log_count, median, log_slope, skew, tails = parameters
        spacing = _SCORES[1] - _SCORES[0]
        gaps = spacing * np.exp(log_slope + _SCORES * (skew + tails * _SCORES))
        positions = gaps.cumsum(axis=1) - gaps / 2
        return (
            log_count + np.log(spacing / np.sqrt(2 * np.pi)) - _SCORES**2 / 2,
            median + positions - positions[:, len(_SCORES) // 2, None],
            (_BLUR * gaps) ** 2,
        )

    @property
    def _units(self) -> Array:
        return np.array([1, np.exp(self.parameters[2]), 1, 0.5, 0.2])


def expand(shape: Shape, y: Array) -> tuple[Array, Array]:
    """(J, n) z-scores, and each atom's rows per unit of y."""
    counts, positions, sigmas = shape.table[:, :, None]
    z = np.minimum(np.maximum((y - positions) / sigmas, -20), 20)
    return z, np.exp(-0.5 * z * z) * (counts / (np.sqrt(2 * np.pi) * sigmas))


def derivatives(shape: Shape, z: Array, parts: Array) -> Array:
    """(parameters, n) how the rows per unit of y change, from what `expand` returned."""
    moved = parts * z
    chain = shape.chain.reshape(len(shape.parameters), -1)
    return np.asarray(chain @ np.concatenate([parts, moved, moved * z - parts]))

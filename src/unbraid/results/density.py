"""Densities on the line: the components' own, and the background's."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array
from unbraid.results.record import Matrix, Record, Vector

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)
_BLOCK = 1 << 16  # Entries in one block of (atoms, points) work.


class Density(Record):
    """Σ masses[j] N(atoms[j], sigmas[j]²): the paper's φ_σ * G, with a σ for each atom."""

    atoms: Vector
    masses: Vector
    sigmas: Vector

    @property
    def mean(self) -> float:
        return float(self.masses @ self.atoms)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.masses @ ((self.atoms - self.mean) ** 2 + self.sigmas**2)))

    def transformed(self, shift: float = 0.0, scale: float = 1.0) -> Self:
        """The density of shift + scale · Y."""
        atoms, sigmas = shift + scale * self.atoms, scale * self.sigmas
        return type(self)(atoms=atoms, masses=self.masses, sigmas=sigmas)

    def blurred(self, variance: float) -> Self:
        """The density of Y plus Gaussian noise; a negative `variance` undoes that."""
        sigmas = np.sqrt(self.sigmas**2 + variance)
        return type(self)(atoms=self.atoms, masses=self.masses, sigmas=sigmas)

    def log_pdf(self, y: Array) -> Array:
        offsets = np.log(np.maximum(self.masses, 1e-300) / self.sigmas)[:, None] - _LOG_ROOT_TAU

        def log_sum(z: Array) -> Array:
            terms = offsets - 0.5 * np.clip(z, -1e100, 1e100) ** 2
            top = terms.max(axis=0)
            return np.asarray(top + np.log(np.exp(np.maximum(terms - top, -50)).sum(axis=0)))

        return self._over_atoms(y, log_sum)

    def pdf(self, y: Array) -> Array:
        return np.exp(self.log_pdf(y))

    def cdf(self, y: Array) -> Array:
        return self._over_atoms(y, lambda z: self.masses @ ndtr(z))

    def quantile(self, probability: Array | float) -> Array:
        return np.asarray(np.interp(probability, *self._quantile_table))

    @cached_property
    def _quantile_table(self) -> tuple[Array, Array]:
        steps = np.linspace(-7, 7, max(29, 1500 // len(self.atoms)))
        points = np.sort(self.atoms + np.multiply.outer(steps, self.sigmas), axis=None)
        return self.cdf(points), points

    def _over_atoms(self, y: Array, reduce: Callable[[Array], Array]) -> Array:
        """Apply `reduce` to the (atoms, points) z-scores, in blocks that stay in the cache."""
        points = np.ravel(y)
        out = np.empty(len(points))
        step = max(_BLOCK // len(self.atoms), 1)
        for start in range(0, len(points), step):
            block = points[start : start + step]
            out[start : start + step] = reduce((block - self.atoms[:, None]) / self.sigmas[:, None])
        return out.reshape(np.shape(y))


class DensityTable(Record):
    """The components' densities, ready to draw. Column k of each array is component k."""

    grid: Matrix
    """(points, K): each component has its own points, so a narrow one keeps its shape."""
    values: Matrix
    lower: Matrix | None = None
    """With `upper`, a pointwise 95% band."""
    upper: Matrix | None = None


class Background(Record):
    """The class of stray rows: a wide Cauchy density in y that belongs to no component."""

    rows: float
    """How many of the fitted rows were strays."""
    weight: float
    """The class's prior probability in predictions."""
    centre: float
    scale: float

    def log_pdf(self, y: Array) -> Array:
        z = (y - self.centre) / self.scale
        return np.asarray(-np.log(np.pi * self.scale) - 2 * np.log(np.hypot(1, z)))

"""Densities on the line: the components' own, and the background's."""

from typing import Self

import numpy as np

from unbraid.arrays import Array
from unbraid.model.shape import Atoms
from unbraid.record import Matrix, Record, Vector


class Density(Record):
    """Σ masses[j] N(atoms[j], sigmas[j]²): the paper's φ_σ * G, with a σ for each atom."""

    atoms: Vector
    masses: Vector
    sigmas: Vector

    @classmethod
    def of(cls, atoms: Atoms) -> Self:
        return cls(atoms=atoms.positions, masses=atoms.masses, sigmas=atoms.sigmas)

    @property
    def measure(self) -> Atoms:
        return Atoms(np.log(np.maximum(self.masses, 1e-300)), self.atoms, self.sigmas)

    @property
    def mean(self) -> float:
        return self.measure.mean

    @property
    def sd(self) -> float:
        return self.measure.sd

    def pdf(self, y: Array) -> Array:
        return np.exp(self.measure.log_pdf(np.ravel(y))).reshape(np.shape(y))

    def cdf(self, y: Array) -> Array:
        return self.measure.cdf(np.ravel(y)).reshape(np.shape(y))

    def quantile(self, probability: Array | float) -> Array:
        return self.measure.quantile(probability)


class DensityTable(Record):
    """The components' densities, ready to draw. Column k of each array is component k."""

    grid: Matrix
    """(points, K): each component has its own points, so a narrow one keeps its shape."""
    values: Matrix
    lower: Matrix | None = None
    """With `upper`, a pointwise 95% band."""
    upper: Matrix | None = None


class Background(Record):
    """The class of stray rows: a wide density in y that belongs to no component."""

    rows: float
    """How many of the fitted rows were strays."""
    weight: float
    """The class's prior probability in predictions."""
    centre: float
    scale: float
    """Half the range of the data."""

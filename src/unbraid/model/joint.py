"""The model for several columns, in which y is a vector and there is no x.

p(y) = (1 − ε) Σ_k λ_k Σ_j m_kj N(y; μ_kj, Σ_kj)  +  ε b(y)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.model.data import Data
from unbraid.model.families.multivariate import Multivariate
from unbraid.model.gaussians import Gaussians
from unbraid.model.membership import Membership
from unbraid.model.shape import Atoms, normalise


@dataclass(frozen=True, eq=False)
class JointModel:
    """Parameters in standard units."""

    family: Multivariate
    atoms: Gaussians
    """Their masses are λ_k m_kj."""
    owners: tuple[int, ...]
    """The component of each atom."""
    stray_weight: float
    """ε"""

    @property
    def count(self) -> int:
        return max(self.owners) + 1

    @cached_property
    def weights(self) -> Array:
        masses = np.bincount(self.owners, self.atoms.masses)
        return np.asarray(masses / masses.sum())

    @cached_property
    def means(self) -> Array:
        """(K, d)"""
        return np.array([self.component(k).moments[0] for k in range(self.count)])

    @property
    def row_cost(self) -> int:
        """The entries that a posterior works on for each row."""
        return len(self.atoms) + self.atoms.width**2 // 2

    def component(self, k: int) -> Gaussians:
        return self.atoms.select(np.equal(self.owners, k))

    def marginals(self, column: int) -> list[Atoms]:
        """Each component's density in one of the d columns."""
        direction = np.eye(self.atoms.width)[column]
        return [self.component(k).along(direction) for k in range(self.count)]

    def posterior(self, data: Data) -> "JointPosterior":
        return JointPosterior(self, data)

    def sample(self, n: int, width: int, rng: np.random.Generator) -> tuple[Array, Indices]:
        """n rows that are no strays, and their components. Columns it does not model are NaN."""
        atoms, family, y = self.atoms, self.family, np.full((n, width), np.nan)
        drawn = rng.choice(len(atoms), n, p=atoms.masses / atoms.masses.sum())
        standard = rng.normal(size=(n, atoms.width))
        for j, root in enumerate(np.linalg.cholesky(atoms.covariances)):
            standard[drawn == j] = atoms.means[j] + standard[drawn == j] @ root.T
        for place, column, values in zip(family.places, family.columns, standard.T, strict=True):
            y[:, place] = column.inverse(values)
        for other in family.unrelated:
            y[:, other.place] = other.sample(n, rng)
        return y, np.take(self.owners, drawn)

    def parted(self, owners: Indices) -> Self:
        return replace(self, owners=tuple(owners.tolist()))

    def reordered(self, order: Indices) -> Self:
        return self.parted(np.argsort(order).take(self.owners))

    def reweighted(self, weights: Array) -> Self:
        masses = self.atoms.masses * (weights / weights.sum() / self.weights).take(self.owners)
        return replace(self, atoms=replace(self.atoms, masses=masses))


class JointPosterior(Membership):
    """What a model makes of some rows."""

    def __init__(self, model: JointModel, data: Data) -> None:
        logs, self._owners = model.atoms.log_kernel(data), np.array(model.owners)
        self._atom_shares = None
        if model.owners != tuple(range(len(logs))):
            logs += np.log(model.atoms.masses / model.weights[self._owners])[:, None]
            self._atom_shares, logs = logs, np.empty((model.count, len(data)))
            for k in range(model.count):
                own = self._owners == k
                self._atom_shares[own], logs[k] = normalise(self._atom_shares[own])
        super().__init__(data, model.weights[:, None], logs, model.stray_weight)

    @property
    def atom_mass(self) -> Array:
        """(M, n) the rows that each atom accounts for."""
        if self._atom_shares is None:
            return self.mass
        return np.asarray(self.mass[self._owners] * self._atom_shares)

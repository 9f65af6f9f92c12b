"""The one model, and what it makes of rows.

    p(y | x) = (1 − ε) Σ_k λ_k(x) Σ_j m_kj q(y; η_k(x) + s_k(x) μ_kj, s_k(x) σ_kj)  +  ε b(y)

η are the curves, λ the weights, s the spread, (m, μ, σ) the atoms of the noise, q the family's
kernel and b the background. Without x, η is 0 and the noises are the groups' densities.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.model.axis import Axis
from unbraid.model.data import Data
from unbraid.model.families import Family
from unbraid.model.families.base import Kernel
from unbraid.model.membership import IMPOSSIBLE, Membership
from unbraid.model.shape import Atoms, Shape, normalise
from unbraid.model.subjects import Subjects, subject_columns
from unbraid.model.terms import Predictor
from unbraid.record import Matrix, Vector

_MOMENTS = np.array([1, 1 / 12])  # The mean squares of 1 and of x − ½.
_LOG_SPREAD = 7.0  # The spread stays within a factor of about 1,000 of 1.
_LOG_WEIGHT = -40.0  # No weight falls further below the largest.
_NEWTON_STEPS = 2  # That bring a subject's level near its mode, where y is counted or censored.


@dataclass(frozen=True, eq=False)
class Model:
    """Parameters in standard units: x runs from 0 to 1, and `family` maps y."""

    family: Family
    weights: Vector
    """(K,) λ, on average over the rows."""
    noises: tuple[Shape, ...]
    """One that the components share, or one for each."""
    stray_weight: float
    """ε"""
    curves: Predictor | None = None
    """η"""
    log_weights: Predictor | None = None
    """log λ, up to a common term, if it varies with x."""
    log_spread: Predictor | None = None
    """log s for each noise, if it varies with x."""
    floor: float = 0.0
    """The least σ, whatever the spread."""
    axes: tuple[Axis, ...] = ()
    """For each covariate."""
    subject_root: Matrix = field(default_factory=lambda: np.zeros((1, 1)))
    """Of the covariance of a subject's own level and slope, in units of the spread."""

    @cached_property
    def subject_sd(self) -> float:
        """Of a subject's offset from its curve, on average along x."""
        return float(
            np.sqrt((self.subject_root**2).sum(axis=1) @ _MOMENTS[: len(self.subject_root)])
        )

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def row_cost(self) -> int:
        """The entries that a posterior works on for each row."""
        return self.count * int(self.atoms.sigmas.shape[1])

    def noise(self, k: int) -> Atoms:
        """Of a row on component k whose subject is unknown."""
        return self.noises[k % len(self.noises)].atoms.moved(blur=self.subject_sd)

    @cached_property
    def noise_moments(self) -> Array:
        """(2, noises, 1) means and standard deviations, within a subject."""
        return np.array([[[n.atoms.mean], [n.atoms.sd]] for n in self.noises]).swapaxes(0, 1)

    def heights(self, data: Data) -> Array:
        return np.zeros((self.count, 1)) if self.curves is None else self.curves.at(data)

    def local_weights(self, data: Data) -> Array:
        if self.log_weights is None:
            return self.weights[:, None]
        logs = self.log_weights.at(data, level_beyond=True)
        return normalise(np.maximum(logs - logs.max(axis=0), _LOG_WEIGHT))[0]

    def spread(self, data: Data) -> Array:
        if self.log_spread is None:
            return np.ones((1, 1))
        logs = self.log_spread.at(data, level_beyond=True)
        return np.maximum(np.exp(np.clip(logs, -_LOG_SPREAD, _LOG_SPREAD)), self.least_spread)

    @property
    def least_spread(self) -> Array:
        """(noises, 1) at which the finest atom reaches the floor."""
        return np.array([[self.floor / noise.atoms.sigmas.min()] for noise in self.noises])

    def means(self, data: Data) -> Array:
        """(K, n) of y in its own units."""
        return np.array([self.family.mean(*own) for own in self._components(data)])

    def quantiles(self, data: Data, probability: float, shift: Array | float = 0.0) -> Array:
        """(K, n) of y in its own units, with the curves moved by `shift`."""
        return np.array(
            [self.family.quantile(*own, probability) for own in self._components(data, shift)]
        )

    def sample(
        self, data: Data, size: Array | None, rng: np.random.Generator
    ) -> tuple[Array, Indices]:
        """A y at each row, which is no stray, and its component. NaN and −1 where x is missing."""
        ends = np.cumsum(self.local_weights(data) * np.ones(len(data)), axis=0)
        labels, y = (ends[:-1] < rng.random(len(data))).sum(axis=0), np.full(len(data), np.nan)
        for k, (heights, spread, noise) in enumerate(self._components(data)):
            atom = rng.choice(len(noise.sigmas), len(data), p=noise.masses / noise.masses.sum())
            positions = heights + spread * noise.positions[atom]
            sigmas = spread * noise.sigmas[atom]
            own = (labels == k) & ~np.isnan(positions)
            y[own] = self.family.draw(
                positions[own], sigmas[own], 1.0 if size is None else size[own], rng
            )
        return y, np.where(np.isnan(y), -1, labels)

    def _components(
        self, data: Data, shift: Array | float = 0.0
    ) -> list[tuple[Array, Array, Atoms]]:
        heights, spread = self.heights(data) + shift, self.spread(data)
        return [(heights[k], spread[k % len(spread)], self.noise(k)) for k in range(self.count)]

    def posterior(self, data: Data) -> "Posterior":
        return Posterior(
            self, data, self.heights(data), self.local_weights(data), self.spread(data)
        )

    def reordered(self, order: Indices) -> Self:
        def taken(predictor: Predictor | None) -> Predictor | None:
            if predictor is None or len(predictor.coefficients) == 1:
                return predictor
            return replace(predictor, coefficients=predictor.coefficients[order])

        return replace(
            self,
            weights=self.weights[order],
            noises=self.noises if len(self.noises) == 1 else tuple(self.noises[k] for k in order),
            curves=taken(self.curves),
            log_weights=taken(self.log_weights),
            log_spread=taken(self.log_spread),
        )

    @property
    def atoms(self) -> Atoms:
        return _stacked(self.noises)


@lru_cache(maxsize=8)
def _stacked(noises: tuple[Shape, ...]) -> Atoms:
    """(noises, atoms, 1), padded with atoms of no mass."""
    table = np.ones((3, len(noises), max(len(noise.owners) for noise in noises), 1))
    table[0] = IMPOSSIBLE
    for k, noise in enumerate(noises):
        table[:, k, : len(noise.owners), 0] = noise.atoms
    return Atoms(*table)


class Posterior(Membership):
    """What a model makes of some rows. Arrays are (K, n), or broadcast to that."""

    def __init__(
        self, model: Model, data: Data, heights: Array, weights: Array, spread: Array
    ) -> None:
        self.model, self.data = model, data
        self.heights, self.weights, self.spread = heights, weights, spread
        self.subjects: Subjects | None = None
        log_masses, positions, sigmas = model.atoms
        if data.subject is not None:
            self.subjects = _subjects(model, data, heights, spread)
            heights = heights + spread * self.subjects.offsets
        elif model.subject_root.any():
            sigmas = np.sqrt(
                sigmas**2 + (subject_columns(model.subject_root, data) ** 2).sum(axis=0)
            )
        self.centres = heights  # The curves, moved to each subject's level.
        scale = spread[:, None]
        self.kernel: Kernel = model.family.kernel(
            data, heights[:, None], scale * positions, scale * sigmas
        )
        self.atom_shares: Array | None = None  # (K, atoms, n)
        if log_masses.shape[1] == 1:
            log_density = self.kernel.log[:, 0]
        else:
            self.atom_shares, log_density = normalise(self.kernel.log + log_masses, axis=1)
        log_factors = 0.0 if self.subjects is None else self.subjects.log_factors
        super().__init__(data, weights, log_density, model.stray_weight, log_factors)
        if self.subjects is not None:
            self.subjects.probabilities = self.of_subjects

    @cached_property
    def sds(self) -> Array:
        """Of the rows around each curve, as they are recorded."""
        sds = self.spread * np.hypot(self.model.noise_moments[1], self.model.subject_sd)
        return np.broadcast_to(np.sqrt(sds**2 + self.grain**2), self.mass.shape)

    @cached_property
    def grain(self) -> Array:
        return self.model.family.grain(self.means, self.data)

    @cached_property
    def means(self) -> Array:
        """Of each component, on the scale of the link."""
        means = self.heights + self.spread * self.model.noise_moments[0]
        return np.broadcast_to(means, self.mass.shape)

    def densities_at(self, row: int) -> list[Atoms]:
        """Of each component at one row's x, as it would be recorded."""
        tables = np.broadcast_arrays(self.heights, self.spread, self.grain, self.mass)[:3]
        at_row = zip(*(table[:, row] for table in tables), strict=True)
        return [self.model.noise(k).moved(*own) for k, own in enumerate(at_row)]

    def gaps(self, j: int, k: int) -> Array:
        """(n,) how far component j lies above k, in standard deviations."""
        return np.asarray(2 * (self.means[j] - self.means[k]) / (self.sds[j] + self.sds[k]))

    @cached_property
    def shifts(self) -> Array:
        """(K, atoms, n) the score if the atom were known."""
        return self.kernel.shift

    @cached_property
    def score(self) -> Array:
        """∂ log f_k / ∂η_k"""
        return self.over_atoms(self.shifts)

    @cached_property
    def spread_score(self) -> Array:
        """∂ log f_k / ∂ log s_k"""
        moved = self.shifts * (self.spread[:, None] * self.model.atoms.positions)
        return self.over_atoms(self.kernel.stretch + moved)

    def noise_scores(self, k: int) -> Array:
        """(parameters, n) ∂ log f_k / ∂ the parameters of its noise."""
        shape = self.model.noises[k % len(self.model.noises)]
        own = slice(len(shape.owners))
        shifts = self.shifts[k, own] * self.spread[k % len(self.spread)]
        shares = np.ones_like(shifts) if self.atom_shares is None else self.atom_shares[k, own]
        scores = shape.scores(shares, shifts, self.kernel.stretch[k, own])
        scores[shape.starts] -= (shape.masses / shape.masses.sum())[:, None]
        return scores

    def over_atoms(self, values: Array) -> Array:
        """The mean of (K, atoms, n) values, given the row and its component."""
        if self.atom_shares is None:
            return values[:, 0]
        return np.asarray(np.einsum("kjn,kjn->kn", self.atom_shares, values))


def _subjects(model: Model, data: Data, heights: Array, spread: Array) -> Subjects:
    """Each subject's level, as if each noise were Gaussian."""
    (means, sds), family, root = model.noise_moments, model.family, model.subject_root
    variances = sds**2 if data.events is None else sds**2 + family.grain(data.y, data) ** 2
    subjects = Subjects(root, data, (data.y - heights) / spread - means, variances)
    for _ in range(_NEWTON_STEPS * (data.events is not None or data.lower is not None)):
        offsets = subjects.offsets
        kernel = family.kernel(data, heights, spread * (means + offsets), spread * sds)
        variances = 1 / (kernel.information * spread**2 + 1e-12)
        subjects = Subjects(root, data, offsets + kernel.shift * spread * variances, variances)
    return subjects

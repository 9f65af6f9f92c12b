"""The curves' noise densities, as arrays that score many residuals at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.core.density import MAX_ATOMS, Histogram, atom_cost, fit_density
from unbraid.results.density import Density

_BLOCK = 1 << 16
_ROWS_PER_ATOM = 25


@dataclass(frozen=True)
class Noise:
    """One density that the curves share, or one for each. Arrays are (1 or K, atoms).

    Its mean may drift from 0 during a fit; the result moves that into the curves.
    """

    atoms: Array
    masses: Array  # 0 pads a density that has fewer atoms than another.
    sigmas: Array
    between: float = 0.0  # The variance of groups' offsets, as a multiple of the noise's own.

    @classmethod
    def gaussian(cls, sigmas: Array) -> Self:
        return cls(np.zeros((len(sigmas), 1)), np.ones((len(sigmas), 1)), sigmas[:, None])

    @classmethod
    def of(cls, densities: list[Density], between: float = 0.0) -> Self:
        table = np.zeros((3, len(densities), max(len(d.atoms) for d in densities)))
        table[2] = 1
        for k, density in enumerate(densities):
            table[:, k, : len(density.atoms)] = density.atoms, density.masses, density.sigmas
        return cls(table[0], table[1], table[2], between)

    @property
    def is_gaussian(self) -> bool:
        return len(self.atoms[0]) == 1

    @cached_property
    def densities(self) -> list[Density]:
        rows = zip(self.atoms, self.masses, self.sigmas, strict=True)
        return [Density(atoms=a[m > 0], masses=m[m > 0], sigmas=s[m > 0]) for a, m, s in rows]

    @cached_property
    def means(self) -> Array:
        return np.asarray((self.masses * self.atoms).sum(axis=1))

    @cached_property
    def sds(self) -> Array:
        squares = (self.atoms - self.means[:, None]) ** 2 + self.sigmas**2
        return np.asarray(np.sqrt((self.masses * squares).sum(axis=1)))

    @cached_property
    def finest(self) -> Array:
        """The least σ of each density."""
        return np.asarray(np.where(self.masses > 0, self.sigmas, np.inf).min(axis=1))

    def cost(self, size: float) -> float:
        """The charge for its parameters, on the log-likelihood of `size` rows."""
        extra = int(np.count_nonzero(self.masses)) - len(self.masses)
        return len(self.masses) * 0.5 * float(np.log(size)) + extra * atom_cost(size)

    def evaluate(self, residuals: Array) -> tuple[Array, Array, Array]:
        """At (K, n) residuals: the density f, the score −f'/f, and the atoms' mean 1/σ²."""
        precisions = self.sigmas**-2
        heights = self.masses / (np.sqrt(2 * np.pi) * self.sigmas)
        if self.is_gaussian:
            centred = residuals - self.atoms
            score = centred * precisions
            return heights * np.exp(np.maximum(-0.5 * centred * score, -200)), score, precisions
        moments = np.stack([heights, heights * precisions, heights * precisions * self.atoms], 1)
        sums = np.empty((len(residuals), 3, residuals.shape[1]))
        step = _BLOCK // (len(residuals) * self.atoms.shape[1])
        for start in range(0, residuals.shape[1], step):
            block = residuals[:, None, start : start + step] - self.atoms[:, :, None]
            block *= block
            block *= -0.5 * precisions[:, :, None]
            np.exp(np.maximum(block, -200, out=block), out=block)
            sums[:, :, start : start + step] = moments @ block
        density, precision = sums[:, 0], sums[:, 1] / sums[:, 0]
        return density, residuals * precision - sums[:, 2] / density, precision


def fit_gaussian(residuals: Array, mass: Array, freedom: Array, floor: float, pool: bool) -> Noise:
    """REML variances. A curve with few rows borrows from the others, so it cannot collapse."""
    squares = np.einsum("kn,kn,kn->k", mass, residuals, residuals)
    counts = mass.sum(axis=1)
    spare = np.maximum(counts - freedom, 0.2 * counts)
    pooled = squares.sum() / (spare.sum() + 1e-9)
    borrowed = 1 / (1 + (spare / 20) ** 2)
    variances = np.array([pooled]) if pool else (squares + borrowed * pooled) / (spare + borrowed)
    return Noise.gaussian(np.maximum(np.sqrt(variances), floor))


def fit_shape(
    residuals: Array,
    mass: Array,
    freedom: Array,
    floor: float,
    step: float,
    pool: bool,
    start: Noise | None,
) -> Noise:
    """Densities of any shape. From a `start`, only its atoms move; otherwise they are grown.

    `step` is that to which y is rounded.
    """
    if pool:
        residuals, mass, freedom = residuals.reshape(1, -1), mass.reshape(1, -1), freedom[None]
    densities = []
    for k, (values, counts) in enumerate(zip(residuals, mass, strict=True)):
        values, counts = values[counts > 1e-4], counts[counts > 1e-4]
        if (size := counts.sum()) < 1:
            densities.append(Noise.gaussian(np.array([max(floor, 0.1)])).densities[0])
            continue
        # The curves have absorbed part of the noise, and blur its finest detail.
        absorbed = min(float(np.sum(freedom[k])) / size, 0.8)
        values = values / np.sqrt(1 - absorbed)
        typical = max(counts @ np.abs(values) / size, floor)
        # Atoms at the floor could still ripple in step with the rounding, which many rows reward.
        finest = max(
            floor, 0.6 * typical * np.sqrt(absorbed), step * np.sqrt(np.log(size + 100) / 20)
        )
        histogram = Histogram.of(cells(values, typical), values, counts)
        initial = None if start is None else start.densities[k]
        most = min(1 + int(size // _ROWS_PER_ATOM), MAX_ATOMS)
        most = most if initial is None else len(initial.atoms)
        density = fit_density(histogram, finest, initial, most).density
        if len(density.atoms) == 1 and finest > floor:  # One atom cannot ripple.
            density = fit_density(histogram, floor, density, most=1).density
        densities.append(density)
    return Noise.of(densities)


def cells(residuals: Array, typical: float) -> Indices:
    """Cell numbers from 0, for cells that widen with the distance from the curve."""
    levels = 20 * np.arcsinh((residuals / (0.7 * typical)).astype(np.float32))
    return np.asarray(np.clip(levels + 200.5, 0, 400).astype(np.intp))

"""A density of any shape from a histogram: Gaussian atoms, added while the likelihood pays.

Parameters are a (3, J) array: log count, position and log σ of each atom. Counts need not sum
to the histogram's total; the Poisson form of the likelihood makes them do so at the optimum.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv

from unbraid.arrays import Array, Indices
from unbraid.results.density import Density

MAX_ATOMS = 16
_ROOT_TAU = np.sqrt(2 * np.pi)
_SIMILARITY = 1.5  # Precision of the prior that keeps the atoms' log σ alike.
_MOST_STEPS = 40
_TOLERANCE = 0.03  # Log-likelihood.


@dataclass(frozen=True)
class Histogram:
    """The occupied cells, in ascending order and of any widths."""

    means: Array
    counts: Array
    variances: Array  # Within each cell.

    @classmethod
    def of(cls, cell: Indices, values: Array, counts: Array) -> Self:
        """Gather `values`, which should be centred near 0, by their `cell` numbers."""
        total = np.bincount(cell, counts).astype(np.float64, copy=False)
        used = total > 1e-6
        means = np.bincount(cell, counts * values)[used] / total[used]
        squares = np.bincount(cell, counts * values**2)[used] / total[used]
        return cls(means, total[used], np.maximum(squares - means**2, 0))

    @property
    def size(self) -> float:
        return float(self.counts.sum())


@dataclass(frozen=True)
class DensityFit:
    density: Density
    log_likelihood: float  # Less the prior on σ.
    cost: float  # The charge for its atoms.

    @property
    def score(self) -> float:
        return self.log_likelihood - self.cost


def atom_cost(size: float) -> float:
    """The log-likelihood that an atom must gain: between AIC's charge and BIC's."""
    return max(0.75 * float(np.log(size)), 4.0)


def grow_density(
    histogram: Histogram,
    floor: float,
    *,
    start: Density | None = None,
    cost: float | None = None,
    least: int = 1,
    most: int = MAX_ATOMS,
    tolerance: float = _TOLERANCE,
) -> list[DensityFit]:
    """Fits with one more atom each, from `start` or one Gaussian. No σ falls below `floor`.

    Growth ends once there are `least` atoms and the last did not pay its `cost`.
    """
    problem = _Problem(histogram, floor)
    cost = atom_cost(histogram.size) if cost is None else cost
    parameters = problem.gaussian() if start is None else problem.parameters(start)
    fits: list[DensityFit] = []
    while True:
        parameters, value = problem.maximise(parameters, tolerance)
        atoms = parameters.shape[1]
        fits.append(DensityFit(_density(parameters), value, cost * atoms))
        paid = all(fits[-1].score > fit.score for fit in fits[:-1])
        if atoms >= most or (atoms >= least and not paid):
            return fits
        parameters, promise = problem.add_atom(parameters)
        if atoms >= least and promise < 0.25 * cost:
            return fits


def fit_density(
    histogram: Histogram, floor: float, start: Density | None = None, most: int = MAX_ATOMS
) -> DensityFit:
    """The best of `grow_density`'s fits."""
    return max(grow_density(histogram, floor, start=start, most=most), key=lambda fit: fit.score)


def density_band(density: Density, size: float, y: Array) -> tuple[Array, Array]:
    """A pointwise 95% band for a density that was fitted to `size` rows, by the delta method.

    Each atom also gets a skewness, so the band allows for the next shape that was not chosen.
    """

    def gradients(points: Array) -> tuple[Array, Array]:
        z = (points - density.atoms[:, None]) / density.sigmas[:, None]
        parts = (density.masses / density.sigmas)[:, None] * np.exp(-0.5 * z**2) / _ROOT_TAU
        pdf = parts.sum(axis=0)
        shapes = [parts * shape for shape in (z, z**2 - 1, z**3 - 3 * z)]
        return pdf, np.vstack([parts - np.outer(density.masses, pdf), *shapes])

    nodes = np.sort(density.atoms + np.outer(np.linspace(-5, 5, 41), density.sigmas), axis=None)
    pdf, gradient = gradients(nodes)
    information = size * (gradient * (np.gradient(nodes) / pdf)) @ gradient.T
    pdf, gradient = gradients(y)
    variance = np.sum(gradient * np.linalg.solve(information + np.eye(len(gradient)), gradient), 0)
    root, half_width = np.sqrt(pdf), 0.98 * np.sqrt(variance / (pdf + 1e-300))
    return np.maximum(root - half_width, 0) ** 2, (root + half_width) ** 2


def _density(parameters: Array) -> Density:
    log_counts, atoms, log_sigmas = parameters[:, np.argsort(parameters[1])]
    counts = np.exp(log_counts)
    return Density(atoms=atoms, masses=counts / counts.sum(), sigmas=np.exp(log_sigmas))


class _Problem:
    """The penalised likelihood of one histogram."""

    def __init__(self, histogram: Histogram, floor: float) -> None:
        self.y, self.counts, self.size = histogram.means, histogram.counts, histogram.size
        self.mean = self.counts @ self.y / self.size
        variance = self.counts @ ((self.y - self.mean) ** 2 + histogram.variances) / self.size
        self.log_sd = np.log(max(float(np.sqrt(variance)), floor))
        # An atom much narrower than its cell would fit the binning, not the data.
        self.log_floors = np.log(np.maximum(np.sqrt(3 * histogram.variances), floor))
        self.tiny = 1e-30 * self.size * np.exp(-self.log_sd)

    def gaussian(self) -> Array:
        return np.array([[np.log(self.size)], [self.mean], [self.log_sd]])

    def parameters(self, density: Density) -> Array:
        counts = self.size * np.maximum(density.masses, 1e-12)
        return np.array([np.log(counts), density.atoms, np.log(density.sigmas)])

    def maximise(self, parameters: Array, tolerance: float) -> tuple[Array, float]:
        """Levenberg-Marquardt on the scores' outer product, damped towards an EM step."""
        atoms, damping = parameters.shape[1], 0.05
        value, scores, free = self._evaluate(parameters)
        for _ in range(_MOST_STEPS):
            counts, spread = np.exp(parameters[0]), parameters[2] - parameters[2].sum() / atoms
            gradient = (scores @ self.counts).reshape(3, atoms)
            gradient[0] -= counts
            gradient[2] -= _SIMILARITY * spread
            diagonal = np.multiply.outer([damping, damping, 2 * damping], counts + 1)
            diagonal[2] += np.where(free | (gradient[2] > 0), _SIMILARITY, 1e6 * self.size)
            information = (scores * self.counts) @ scores.T
            information.flat[:: 3 * atoms + 1] += diagonal.ravel()
            step = dposv(information, gradient.ravel())[1].reshape(3, atoms)
            expected = np.vdot(step, gradient) / 2
            if expected < tolerance and damping < 0.1:
                break
            step /= max(1.0, np.abs(step).max())
            step[1] *= np.exp(parameters[2])
            trial = parameters + step
            outcome = self._evaluate(trial)
            gain = outcome[0] - value
            if gain > 0:
                parameters, (value, scores, free) = trial, outcome
            elif expected < tolerance:
                break
            damping = damping / 4 if gain > 0.3 * expected else max(damping * 4, 0.01)
        return parameters, value

    def add_atom(self, parameters: Array) -> tuple[Array, float]:
        """Add the trial atom with the best score test, and say what gain that test expects."""
        z, parts = self._parts(parameters)
        total = parts.sum(axis=0) + self.tiny
        scores = self._scores(z, parts / total)
        ranks = self.size * np.r_[0.002, 0.01, np.linspace(0.04, 0.96, 16), 0.99, 0.998]
        cells = np.minimum(np.cumsum(self.counts).searchsorted(ranks), len(self.y) - 1)
        owners = parts[:, cells].argmax(axis=0)
        log_sigmas = parameters[2, owners] + np.log([[0.1], [0.3], [0.65], [2.0]])
        log_sigmas = np.maximum(log_sigmas, self.log_floors[cells]).ravel()
        positions = np.tile(self.y[cells], 4)
        trials = np.array([np.full(len(positions), np.log(self.size)), positions, log_sigmas])
        ratios = np.minimum(self._parts(trials)[1] / total, self.size) - 1
        # The part of each trial's score that moving the present atoms cannot imitate.
        information = (scores * self.counts) @ scores.T + 1e-3 * np.eye(len(scores))
        shared = (scores * self.counts) @ ratios.T
        variances = ratios**2 @ self.counts
        own = variances - np.sum(shared * np.linalg.solve(information, shared), axis=0)
        slopes = np.maximum(ratios @ self.counts, 0)
        gains = slopes**2 / (2 * (np.maximum(own, 0) + 1e-3 * variances) + 1e-9)
        best = int(gains.argmax())
        share = np.clip(2 * gains[best] / (slopes[best] + 1e-9), 0.5 / self.size, 0.25)
        grown = np.column_stack([parameters, trials[:, best]])
        grown[0] += np.log(np.r_[np.full(parameters.shape[1], 1 - share), share])
        return grown, float(gains[best])

    def _parts(self, parameters: Array) -> tuple[Array, Array]:
        """(J, cells) z-scores, and each atom's density times its count."""
        log_counts, atoms, log_sigmas = parameters[:, :, None]
        z = (self.y - atoms) * np.exp(-log_sigmas)
        return z, np.exp(np.maximum(-0.5 * z * z, -200) + (log_counts - log_sigmas))

    def _evaluate(self, parameters: Array) -> tuple[float, Array, Array]:
        """Raise each σ to its floor in place; return the objective, scores, and which are free."""
        floors = np.interp(parameters[1], self.y, self.log_floors)
        free = parameters[2] > floors + 1e-9
        np.maximum(parameters[2], floors, out=parameters[2])
        z, parts = self._parts(parameters)
        total = parts.sum(axis=0) + self.tiny
        spread = parameters[2] - parameters[2].sum() / len(free)
        count = np.exp(parameters[0]).sum()
        value = self.counts @ np.log(total / (self.size * _ROOT_TAU)) + self.size - count
        value -= 0.5 * _SIMILARITY * spread @ spread
        return float(value), self._scores(z, parts / total), free

    @staticmethod
    def _scores(z: Array, shares: Array) -> Array:
        """(3J, cells) derivatives of log density; a position moves in units of its σ."""
        moved = shares * z
        return np.concatenate([shares, moved, moved * z - shares])

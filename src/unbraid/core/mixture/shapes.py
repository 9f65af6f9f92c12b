"""The two forms that a group's mixing measure takes, and their joint maximum-likelihood fit.

Either form expands to a `table` (3, J) of Gaussian atoms: count, position and σ. Its `chain`
(parameters, 3, J) says how a unit step in each parameter moves each atom's log count, position
(in σ) and log σ. The parameters end with the log widths.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.results.density import Density
from unbraid.results.diagnostics import Convergence

_SIMILARITY = 1.5  # Precision of the prior that keeps a group's log widths alike.
_TOLERANCE = 0.05  # Log-likelihood.
_EDGES = -np.cos(np.linspace(0, np.pi, 25)) / 2  # A slab's atoms crowd at its ends.
_NODES, _SPACINGS = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)


@dataclass(frozen=True)
class Atoms:
    """A few free Gaussians: each has a log count, a position and a log width above its floor."""

    parameters: Array
    floors: Array

    @classmethod
    def of(cls, density: Density, rows: float, floors: Array) -> Self:
        excess = np.maximum(density.sigmas**2 - floors**2, 0.02 * floors**2)
        counts = np.maximum(rows * density.masses, 1e-9)
        return cls(np.concatenate([np.log(counts), density.atoms, np.log(excess) / 2]), floors)

    @property
    def n_widths(self) -> int:
        return len(self.floors)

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


@dataclass(frozen=True)
class Slab:
    """A density on an interval, as in the paper's Lemma 5.9, with a straight line for its log.

    Flat and exponential groups need many free atoms, but only these five parameters: log count,
    tilt, the two ends, and the log width of the blur.
    """

    parameters: Array
    floor: float
    n_widths = 1

    @classmethod
    def like(cls, histogram: Histogram, floor: float) -> Self:
        """A slab with about the range and the lean of `histogram`."""
        y, shares = histogram.means, histogram.counts / histogram.size
        low, high = np.interp([0.01, 0.99], np.cumsum(shares) - shares / 2, y) + [-floor, floor]
        lean = np.clip((shares @ y - low) / (high - low) - 0.5, -0.4, 0.4)
        tilt = 12 * lean / (1 - 3 * lean**2)
        return cls(
            np.array([np.log(histogram.size), tilt, low, high, np.log((high - low) / 20)]), floor
        )

    @cached_property
    def table(self) -> Array:
        log_count, tilt, low, high, log_width = self.parameters
        masses = _SPACINGS * np.exp(tilt * _NODES)
        sigmas = np.sqrt(np.exp(2 * log_width) + self.floor**2 + (0.56 * self._spacings) ** 2)
        positions = (low + high) / 2 + (high - low) * _NODES
        return np.array([masses * (np.exp(log_count) / masses.sum()), positions, sigmas])

    @cached_property
    def chain(self) -> Array:
        counts, _, sigmas = self.table
        chain = np.zeros((5, 3, len(_NODES)))
        chain[0, 0] = 1
        chain[1, 0] = 3 * (_NODES - counts @ _NODES / counts.sum())
        chain[2:4, 1] = self._stride * np.array([0.5 - _NODES, 0.5 + _NODES]) / sigmas
        chain[3, 2] = self._stride * 0.56**2 * self._spacings * _SPACINGS / sigmas**2
        chain[2, 2] = -chain[3, 2]
        chain[4, 2] = np.exp(2 * self.parameters[4]) / sigmas**2
        return chain

    def moved(self, step: Array) -> Self:
        units = np.array([1, 3, self._stride, self._stride, 1])
        return replace(self, parameters=self.parameters + step * units)

    @property
    def _spacings(self) -> Array:
        return np.asarray((self.parameters[3] - self.parameters[2]) * _SPACINGS)

    @property
    def _stride(self) -> float:
        return float(self.parameters[3] - self.parameters[2]) / 4


Shape = Atoms | Slab


@dataclass(frozen=True)
class ShapeFit:
    shapes: list[Shape]
    log_likelihood: float
    convergence: Convergence


def rows_of(shape: Shape) -> float:
    return float(shape.table[0].sum())


def density_of(shape: Shape) -> Density:
    counts, atoms, sigmas = shape.table
    return Density(atoms=atoms, masses=counts / counts.sum(), sigmas=sigmas)


def expand(shape: Shape, y: Array) -> tuple[Array, Array]:
    """(J, n) z-scores, and each atom's rows per unit of y."""
    counts, positions, sigmas = shape.table[:, :, None]
    z = (y - positions) / sigmas
    return z, np.exp(np.maximum(-0.5 * z * z, -200)) * (counts / (np.sqrt(2 * np.pi) * sigmas))


def derivatives(shape: Shape, z: Array, parts: Array) -> Array:
    """(parameters, n) how the rows per unit of y change, from what `expand` returned."""
    moved = parts * z
    chain = shape.chain.reshape(len(shape.parameters), -1)
    return chain @ np.concatenate([parts, moved, moved * z - parts])


def maximise(
    shapes: list[Shape], histogram: Histogram, *, one_width: bool = False, steps: int = 25
) -> ShapeFit:
    """Damped scoring on the Poisson likelihood. With `one_width`, all atoms share their σ."""
    counts, penalty = histogram.counts, _penalty(shapes, one_width)
    ends = np.cumsum([len(shape.parameters) for shape in shapes])[:-1]

    def evaluate(shapes: list[Shape]) -> tuple[float, Array, Array]:
        expanded = [expand(shape, histogram.means) for shape in shapes]
        total = sum((parts.sum(axis=0) for _, parts in expanded), np.full(len(counts), 1e-30))
        scores = np.vstack([derivatives(s, *e) for s, e in zip(shapes, expanded, strict=True)])
        scores /= total
        parameters = np.concatenate([shape.parameters for shape in shapes])
        pull = penalty @ parameters
        value = counts @ np.log(total) - sum(map(rows_of, shapes)) - parameters @ pull / 2
        gradient = scores @ counts - np.concatenate([s.chain[:, 0] @ s.table[0] for s in shapes])
        return float(value), gradient - pull, (scores * counts) @ scores.T + penalty

    value, gradient, information = evaluate(shapes)
    sizes = np.concatenate([np.full(len(s.parameters), rows_of(s) + 1) for s in shapes])
    damping, expected, iterations = 0.003, np.inf, 0
    while iterations < steps:
        step = np.linalg.solve(information + np.diag(damping * sizes + 0.1), gradient)
        if (expected := float(step @ gradient) / 2) < _TOLERANCE:
            break
        moves = np.split(step / max(1.0, np.abs(step).max()), ends)
        trial = [shape.moved(move) for shape, move in zip(shapes, moves, strict=True)]
        outcome = evaluate(trial)
        gain = outcome[0] - value
        if gain > 0:
            shapes, (value, gradient, information) = trial, outcome
        damping = damping / 4 if gain > 0.25 * expected else max(damping * 8, 0.01)
        iterations += 1
    converged = expected < max(1.0, 1e-4 * histogram.size)
    ending = Convergence(converged=converged, iterations=iterations, residual=expected)
    return ShapeFit(shapes, value, ending)


def _penalty(shapes: list[Shape], one_width: bool) -> Array:
    """The prior precision of the parameters, which holds log widths to their mean."""

    def centring(marks: Array) -> Array:
        return np.asarray(np.diag(marks) - np.outer(marks, marks) / marks.sum())

    marks = [1.0 * (np.arange(len(s.parameters))[::-1] < s.n_widths) for s in shapes]
    if one_width:
        return 1e7 * centring(np.concatenate(marks))
    return np.asarray(_SIMILARITY * block_diag(*map(centring, marks)))

"""A density of any shape, f = Σ_j m_j N(μ_j, σ_j²): the paper's φ_σ * G, with a σ for each atom.

Its atoms come in pieces of three kinds, with these parameters:

    Gaussian     log mass, position, log width
    bell         the same, then log s, a and b
    point mass   log mass

A bell is a normal score z, stretched at the rate s · exp(a z + b z²) and blurred by its width.
It is a lognormal at b = 0, flat at b = −½, and has heavy tails at b > 0.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array, Indices, Mask
from unbraid.record import Vector

GAUSSIAN, BELL = 3, 6  # Their numbers of parameters.
POINT_WIDTH = 1e-9  # The σ of a point mass: narrower than any interval that a value is given.
LOG_ROOT_TAU = 0.5 * float(np.log(2 * np.pi))

_SCORES = np.linspace(-4, 4, 19)  # Of a bell's atoms; 6 rows in 100,000 lie beyond.
_POWERS = _SCORES ** np.arange(3)[:, None]
_LOG_SHARES = -(_SCORES**2) / 2 - np.log(np.exp(-(_SCORES**2) / 2).sum())
_BLUR = 0.6  # Atoms this wide, in units of their spacing, add up without a ripple.
# Trapezoid sums from the middle atom, which turn the gaps between atoms into their positions.
_FROM_MIDDLE = np.triu(np.ones((len(_SCORES),) * 2)) - np.eye(len(_SCORES)) / 2
_FROM_MIDDLE -= _FROM_MIDDLE[:, len(_SCORES) // 2, None]
_STEPS = np.linspace(-6, 6, 25)  # In σ: points that resolve an atom.


class Atoms(NamedTuple):
    """Weighted Gaussians along the last axis."""

    log_masses: Array
    positions: Array
    sigmas: Array

    @property
    def masses(self) -> Array:
        return np.exp(self.log_masses)

    @property
    def mean(self) -> float:
        return float(self.masses @ self.positions)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.masses @ ((self.positions - self.mean) ** 2 + self.sigmas**2)))

    @property
    def nodes(self) -> Array:
        """Ascending points that resolve every atom, however narrow."""
        steps = _STEPS if len(self.sigmas) < len(_SCORES) else _STEPS[::3]
        return np.sort(self.positions + steps[:, None] * self.sigmas, axis=None)

    def log_pdf(self, y: Array) -> Array:
        z = np.minimum(np.abs(y - self.positions[:, None]) / self.sigmas[:, None], 1e100)
        heights = self.log_masses - np.log(self.sigmas) - LOG_ROOT_TAU
        return normalise(heights[:, None] - z * z / 2)[1]

    def cdf(self, y: Array) -> Array:
        return np.asarray(self.masses @ ndtr((y - self.positions[:, None]) / self.sigmas[:, None]))

    def quantile(self, probability: Array | float) -> Array:
        """By Newton's method from a table."""
        nodes = self.nodes
        table, y = self.cdf(nodes), np.atleast_1d(probability)
        cell = np.clip(table.searchsorted(y), 1, len(nodes) - 1)
        y = np.interp(y, table, nodes)
        for _ in range(3):
            step = (probability - self.cdf(y)) / (np.exp(self.log_pdf(y)) + np.finfo(float).tiny)
            y = np.clip(y + step, nodes[cell - 1], nodes[cell])
        return np.asarray(y.reshape(np.shape(probability)))

    def moved(self, shift: float = 0.0, scale: float = 1.0, blur: Array | float = 0.0) -> "Atoms":
        """Of shift + scale · Y, plus Gaussian noise with the standard deviation `blur`."""
        return Atoms(
            self.log_masses, shift + scale * self.positions, np.hypot(scale * self.sigmas, blur)
        )

    def select(self, which: Mask | Indices) -> "Atoms":
        return Atoms(*(column[which] for column in self))


@dataclass(frozen=True, eq=False)
class Shape:
    parameters: Vector
    """Of the Gaussians, then the bells, then the point masses. Masses are relative."""
    floor: float = 0.0
    """The least σ, which is added to every width in quadrature."""
    n_bells: int = 0
    points: Vector = field(default_factory=lambda: np.empty(0))
    """Where the point masses lie."""

    @classmethod
    def gaussian(cls, sigma: float, floor: float, position: float = 0.0) -> Self:
        return cls(np.array([0, position, log_width(sigma, floor)]), floor)

    @classmethod
    def of(cls, atoms: Atoms) -> Self:
        return cls(np.c_[atoms.log_masses, atoms.positions, np.log(atoms.sigmas)].ravel())

    @cached_property
    def layout(self) -> "Pieces":
        others = len(self.points) + BELL * self.n_bells
        return _pieces((len(self.parameters) - others) // GAUSSIAN, self.n_bells, len(self.points))

    @property
    def gaussians(self) -> Array:
        return self.parameters[: GAUSSIAN * self.layout.kinds[0]].reshape(-1, GAUSSIAN)

    @property
    def bells(self) -> Array:
        first = GAUSSIAN * self.layout.kinds[0]
        return self.parameters[first : first + BELL * self.n_bells].reshape(-1, BELL)

    @property
    def is_gaussian(self) -> bool:
        return len(self.parameters) == GAUSSIAN and not len(self.points)

    @property
    def starts(self) -> Indices:
        return self.layout.starts

    @property
    def owners(self) -> Indices:
        return self.layout.owners

    @cached_property
    def masses(self) -> Array:
        """Of the pieces."""
        return np.exp(self.parameters[self.starts])

    @cached_property
    def table(self) -> Atoms:
        """The atoms, with masses as the parameters have them."""
        log_masses, positions, log_widths = self.parameters.take(self.layout.places, mode="clip")
        variances = np.exp(2 * log_widths) + self.floor**2
        if self.n_bells:
            own = self.layout.in_bells
            log_masses += self.layout.log_shares
            positions[own] += (self._gaps @ _FROM_MIDDLE).ravel()
            variances[own] += (_BLUR * self._gaps).ravel() ** 2
        if count := len(self.points):
            positions[-count:], variances[-count:] = self.points, POINT_WIDTH**2
        return Atoms(log_masses, positions, np.sqrt(variances))

    @cached_property
    def atoms(self) -> Atoms:
        """The density: atoms whose masses sum to 1."""
        log_masses, positions, sigmas = self.table
        return Atoms(log_masses - np.log(self.masses.sum()), positions, sigmas)

    @cached_property
    def jacobian(self) -> Array:
        """(parameters, 3 · atoms) derivatives of the atoms' log masses, positions and log σ."""
        layout, sigmas = self.layout, self.table.sigmas
        jacobian = layout.picks.copy()
        jacobian[:, 2] *= (
            np.exp(self.parameters.take(layout.places[2], mode="clip")) / sigmas
        ) ** 2
        for piece, gaps in enumerate(self._gaps if self.n_bells else (), layout.kinds[0]):
            own, first = slice(*layout.bounds[piece : piece + 2]), layout.starts[piece]
            stretch = jacobian[first + GAUSSIAN : first + BELL, :, own]
            stretch[:, 1] = (_POWERS * gaps) @ _FROM_MIDDLE
            stretch[:, 2] = _POWERS * (_BLUR * gaps / sigmas[own]) ** 2
        return jacobian.reshape(len(jacobian), -1)

    def scores(self, shares: Array, shifts: Array, stretches: Array) -> Array:
        """(parameters, n) ∂ log Σ_j m_j q_j, from each atom's responsibility and ∂ log q_j."""
        of_atoms = np.concatenate([shares, shares * shifts, shares * stretches])
        return np.asarray(self.jacobian @ of_atoms)

    def select(self, pieces: Mask) -> Self:
        sizes = self.layout.sizes
        kept, points = self.parameters[pieces.repeat(sizes)], self.points[pieces[sizes == 1]]
        return replace(
            self, parameters=kept, n_bells=int(pieces[sizes == BELL].sum()), points=points
        )

    def with_piece(self, piece: Array) -> Self:
        """With one more Gaussian or bell."""
        end = self.gaussians.size
        parameters = np.concatenate([self.parameters[:end], piece, self.parameters[end:]])
        return replace(self, parameters=parameters, n_bells=self.n_bells + (len(piece) == BELL))

    def normalised(self) -> Self:
        """With masses that sum to 1."""
        parameters = self.parameters.copy()
        parameters[self.starts] -= np.log(self.masses.sum())
        return replace(self, parameters=parameters)

    def shifted(self, shift: float) -> Self:
        parameters = self.parameters.copy()
        parameters[self.starts[: len(self.starts) - len(self.points)] + 1] += shift
        return replace(self, parameters=parameters, points=self.points + shift)

    @cached_property
    def _gaps(self) -> Array:
        """(bells, atoms) the spacing of each bell's atoms."""
        return np.asarray((_SCORES[1] - _SCORES[0]) * np.exp(self.bells[:, GAUSSIAN:] @ _POWERS))


class Pieces:
    """Where the parameters and the atoms lie, in a shape with so many pieces of each kind."""

    def __init__(self, *kinds: int) -> None:
        sizes, atoms = np.repeat([[GAUSSIAN, BELL, 1], [1, len(_SCORES), 1]], kinds, axis=1)
        self.kinds, self.sizes = kinds, sizes
        self.starts: Indices = np.cumsum(sizes) - sizes  # Each piece's first parameter.
        self.bounds: Indices = np.r_[0, np.cumsum(atoms)]  # Its first atom.
        self.owners: Indices = np.repeat(np.arange(len(sizes)), atoms)  # Each atom's piece.
        # (3, atoms) the parameters that are an atom's log mass, position and log width.
        self.places: Indices = self.starts[self.owners] + np.arange(GAUSSIAN)[:, None]
        self.in_bells = slice(kinds[0], kinds[0] + len(_SCORES) * kinds[1])
        self.log_shares = np.zeros(len(self.owners))
        self.log_shares[self.in_bells] = np.tile(_LOG_SHARES, kinds[1])

    @cached_property
    def picks(self) -> Array:
        """(parameters, 3, atoms) `places` as a matrix. A point mass has only its mass."""
        picks: Array = (np.arange(self.sizes.sum())[:, None, None] == self.places).astype(
            np.float64
        )
        picks[:, 1:, self.in_bells.stop :] = 0
        return picks


_pieces = lru_cache(maxsize=256)(Pieces)


def expanded(atoms: Atoms) -> Atoms:
    """The same density in atoms so narrow that a curved scale is straight across each."""
    if len(atoms.sigmas) >= len(_SCORES):
        return atoms
    blur = _BLUR * (_SCORES[1] - _SCORES[0])
    positions = atoms.positions + np.outer(_SCORES * np.sqrt(1 - blur**2), atoms.sigmas)
    table = atoms.log_masses + _LOG_SHARES[:, None], positions, blur * atoms.sigmas + 0 * positions
    return Atoms(*np.reshape(table, (3, -1)))


def log_width(sigma: Array | float, floor: float) -> Array:
    """The parameter that gives this σ, or one just above the floor."""
    return np.asarray(np.log(np.maximum(np.square(sigma) - floor**2, (floor / 100) ** 2)) / 2)


def normalise(logs: Array, axis: int = 0) -> tuple[Array, Array]:
    """exp(logs) scaled to sum to 1 along `axis`, and the log of that sum."""
    top = logs.max(axis=axis, keepdims=True)
    shares = logs - top
    np.exp(np.maximum(shares, -200, out=shares), out=shares)  # Underflow is slow.
    total = shares.sum(axis=axis, keepdims=True)
    shares /= total
    return shares, (top + np.log(total)).squeeze(axis)

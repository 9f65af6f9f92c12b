"""Gaussian atoms in several columns.

With z = (1, y), the log density of an atom is linear in the products z_a z_b, and their sums are
its sufficient statistics. So the E-step and the M-step are each one product of matrices.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.model.data import Data
from unbraid.model.shape import LOG_ROOT_TAU, Atoms
from unbraid.record import Matrices, Matrix, Vector

_BLOCK = 1 << 20  # Entries in one block of work on rows with missing cells.


@dataclass(frozen=True, eq=False)
class Gaussians:
    """M weighted atoms in d columns."""

    masses: Vector
    """(M,)"""
    means: Matrix
    """(M, d)"""
    covariances: Matrices
    """(M, d, d)"""

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    def select(self, which: Indices | Mask) -> Self:
        return type(self)(self.masses[which], self.means[which], self.covariances[which])

    def along(self, direction: Array) -> Atoms:
        """The density of direction · y."""
        sigmas = np.sqrt(self.covariances @ direction @ direction)
        return Atoms(np.log(self.masses / self.masses.sum()), self.means @ direction, sigmas)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance of them all."""
        shares = self.masses / self.masses.sum()
        offsets = self.means - shares @ self.means
        within = np.tensordot(shares, self.covariances, 1)
        return shares @ self.means, within + (offsets.T * shares) @ offsets

    @cached_property
    def precisions(self) -> Array:
        return np.asarray(np.linalg.inv(self.covariances), dtype=float)

    @cached_property
    def log_peaks(self) -> Array:
        """(M,) the log density of each atom at its mean."""
        return np.asarray(-np.linalg.slogdet(self.covariances)[1] / 2 - self.width * LOG_ROOT_TAU)

    @cached_property
    def forms(self) -> Array:
        """(M, d + 1, d + 1) A, such that log q = zᵀ A z."""
        pulls = np.vecdot(self.precisions, self.means[:, None])
        forms = np.empty((len(self), self.width + 1, self.width + 1))
        forms[:, 0, 0] = self.log_peaks - np.vecdot(pulls, self.means) / 2
        forms[:, 0, 1:] = forms[:, 1:, 0] = pulls / 2
        forms[:, 1:, 1:] = -self.precisions / 2
        return forms

    def log_kernel(self, data: Data) -> Array:
        """(M, n) log q of the cells that each row has."""
        first, second = _pairs(self.width)
        logs = self.forms[:, first, second] * (2 - (first == second)) @ _products(data)
        for gaps in self._gaps(data):
            distances = np.vecdot(gaps.offsets @ self.precisions, gaps.offsets)
            logs[:, gaps.rows] = self.log_peaks[:, None] + gaps.log_factors - distances / 2
        return np.asarray(logs)

    def expected_sums(self, data: Data, counts: Array) -> Array:
        """`sums`, with each missing cell as each atom expects it."""
        totals = sums(data, counts)
        for gaps in self._gaps(data):
            z, own = np.insert(gaps.offsets + self.means[:, None], 0, 1, 2), counts[:, gaps.rows]
            totals += (z.mT * own[:, None]) @ z
            cells = (gaps.cells[..., None] + 1) * (self.width + 1) + gaps.cells[:, None] + 1
            for total, unknown in zip(totals, gaps.covariances * own[..., None, None], strict=True):
                total.flat += np.bincount(cells.ravel(), unknown.ravel(), total.size)
        return totals

    def completed(self, data: Data, atoms: Indices, rng: np.random.Generator) -> Array:
        """y, with the missing cells of each row drawn from its atom."""
        y = data.y.copy()
        for gaps in self._gaps(data):
            own = atoms[gaps.rows], np.arange(len(gaps.rows))
            y[gaps.rows] = gaps.offsets[own] + self.means[own[0]]
            roots = np.linalg.cholesky(gaps.covariances[own])
            y[gaps.rows[:, None], gaps.cells] += np.vecdot(
                roots, rng.normal(size=gaps.cells.shape)[:, None]
            )
        return y

    def _gaps(self, data: Data) -> Iterator["_Gaps"]:
        is_blank = np.isnan(data.y)
        if is_blank.any():
            blanks = is_blank.sum(axis=1)
            for count in np.unique(blanks[blanks > 0]):
                rows = np.flatnonzero(blanks == count)
                step = max(_BLOCK // len(self) // max(self.width, count**2), 1)
                for start in range(0, len(rows), step):
                    yield _Gaps(self, data.y, rows[start : start + step])


class _Gaps:
    """Rows that each lack q cells m, as each atom sees them. With the others o and its precision P,

    y_m | y_o ~ N(μ_m − P_mm⁻¹ P_mo (y_o − μ_o), P_mm⁻¹)
    """

    def __init__(self, atoms: Gaussians, y: Array, rows: Indices) -> None:
        self.rows, is_blank = rows, np.isnan(y[rows])
        self.cells = np.nonzero(is_blank)[1].reshape(len(rows), -1)  # (rows, q)
        _, firsts, patterns, _ = np.unique_all(is_blank @ (1 << np.arange(atoms.width)))
        blocks = atoms.precisions[:, self.cells[firsts, :, None], self.cells[firsts, None]]
        self.covariances = np.linalg.inv(blocks)[:, patterns]  # (M, rows, q, q)
        # What integrating y_m out adds to the log density at its mean: (M, rows).
        log_volumes = -np.linalg.slogdet(blocks)[1][:, patterns] / 2
        self.log_factors = log_volumes + self.cells.shape[1] * LOG_ROOT_TAU
        self.offsets = np.where(is_blank, 0, y[rows] - atoms.means[:, None])  # (M, rows, d)
        pulls = np.take_along_axis(self.offsets @ atoms.precisions, self.cells[None], 2)
        np.put_along_axis(
            self.offsets, self.cells[None], -np.vecdot(self.covariances, pulls[..., None, :]), 2
        )


def sums(data: Data, counts: Array) -> Array:
    """(M, d + 1, d + 1) Σ counts · z zᵀ over the complete rows, for (M, n) counts."""
    width = data.y.shape[1]
    (first, second), totals = _pairs(width), np.empty((len(counts), width + 1, width + 1))
    totals[:, first, second] = totals[:, second, first] = counts @ _products(data).T
    return totals


@cache
def _pairs(width: int) -> tuple[Indices, ...]:
    return np.triu_indices(width + 1)


def _products(data: Data) -> Array:
    """(pairs, n) z_a z_b, and 0 for a row with a missing cell."""
    if Gaussians not in data.designs:
        z = np.ones((data.y.shape[1] + 1, len(data)))
        z[1:] = data.y.T
        z[:, np.isnan(z.sum(axis=0))] = 0
        products, start = np.empty((len(_pairs(len(z) - 1)[0]), len(data))), 0
        for a in range(len(z)):
            np.multiply(z[a], z[a:], out=products[start : (start := start + len(z) - a)])
        data.designs[Gaussians] = products
    return np.asarray(data.designs[Gaussians])

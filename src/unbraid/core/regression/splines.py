"""Cubic B-splines on [0, 1], and the sums over rows that fitting them needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from unbraid.arrays import Array, Indices

_DENSE = 70_000
_PAIRS = np.triu_indices(4)


def spread_points(x_quantiles: Array, count: int) -> Array:
    """`count` points from 0 to 1, at smoothly changing distances, closer where x is dense."""
    along = np.linspace(0, 1, len(x_quantiles))
    points = np.interp(along, (along + x_quantiles) / 2, x_quantiles)
    middles = np.linspace(0, 1, count - 1)
    kernel = np.exp(-0.5 * ((middles[:, None] - along[1:]) / 0.07) ** 2)
    widths = np.exp(kernel @ np.log(np.maximum(np.diff(points), 1e-5)) / kernel.sum(axis=1))
    return np.concatenate([[0], np.cumsum(widths)[:-1] / widths.sum(), [1]])


@dataclass(frozen=True, eq=False)
class Basis:
    knots: Array

    @classmethod
    def of(cls, x_quantiles: Array, size: int) -> Self:
        inner = spread_points(x_quantiles, size - 2)
        steps = np.arange(1, 4)
        return cls(np.r_[-inner[1] * steps[::-1], inner, 1 + (1 - inner[-2]) * steps])

    @property
    def size(self) -> int:
        return len(self.knots) - 4

    @cached_property
    def sites(self) -> Array:
        """Greville's abscissae: as coefficients they give the line y = x."""
        return (self.knots[1:-3] + self.knots[2:-2] + self.knots[3:-1]) / 3

    @cached_property
    def bends(self) -> Array:
        """(size, size − 2) coefficients that turn at one site each, less their straight part."""
        hinges = np.maximum(self.sites[:, None] - self.sites[1:-1], 0)
        hinges /= (self.sites[2:] - self.sites[:-2]) * (self.size - 3) / 2
        line = np.linalg.qr(np.vander(self.sites, 2))[0]
        return np.asarray(hinges - line @ (line.T @ hinges))

    def at(self, x: Array) -> Array:
        """(size, n) every spline at each x."""
        return Design(self, x).evaluate(np.eye(self.size))

    def values(self, x: Array) -> tuple[Indices, Array]:
        """The first of the four splines that are not 0 at each x, and their values (4, n)."""
        first = self.knots[4:-4].searchsorted(x, side="right")
        distances = x - self.knots.take(first + np.arange(1, 7)[:, None])
        values = np.ones((1, len(x)))
        for degree in (1, 2, 3):  # de Boor's recurrence.
            left, right = distances[3 - degree : 3], -distances[3 : 3 + degree]
            share = values / (left + right)
            values = np.zeros((degree + 1, len(x)))
            values[:-1] = right * share
            values[1:] += left * share
        return first, values


class Design:
    """A basis at given x."""

    def __init__(self, basis: Basis, x: Array) -> None:
        self.basis, self.x = basis, x
        self._first, self._values = basis.values(x)
        self._matrix = _by_row(self._values, self._first + np.arange(4)[:, None], basis.size)
        self._transposed = self._matrix.T

    def evaluate(self, coefficients: Array) -> Array:
        """(m, n) from (m, size)."""
        return _apply(self._matrix, coefficients)

    def project(self, values: Array) -> Array:
        """(m, size) Bᵀv for each row v of (m, n)."""
        return _apply(self._transposed, values)

    def gram(self, weights: Array) -> Array:
        """(m, size, size) BᵀWB for each row of (m, n)."""
        size = self.basis.size
        upper = _apply(self._products, weights).reshape(-1, size, size)
        return np.asarray(upper + upper.transpose(0, 2, 1))

    @cached_property
    def _products(self) -> Any:
        (i, j), size = _PAIRS, self.basis.size
        products = self._values[i] * self._values[j] * np.where(i == j, 0.5, 1)[:, None]
        return _by_row(products, self._first * (size + 1) + (i * size + j)[:, None], size**2).T


def _apply(matrix: Any, rows: Array) -> Array:
    if isinstance(matrix, np.ndarray):
        return np.asarray(rows @ matrix.T)
    return np.array([matrix @ row for row in rows])


def _by_row(values: Array, columns: Indices, width: int) -> Any:
    """An (n, width) matrix from (entries per row, n) values and their columns."""
    starts = np.arange(0, values.size + 1, len(values))
    entries = values.T.ravel(), columns.T.ravel(), starts
    matrix = sparse.csr_array(entries, shape=(values.shape[1], width))
    # While it fits the cache, a dense product costs less than a sparse one's overhead.
    return matrix.toarray() if values.shape[1] * width < _DENSE else matrix

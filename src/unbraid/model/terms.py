"""Functions of x as sums of terms. A term owns its columns and the prior of their coefficients.

A prior is given by its root R: coefficients = R a, with a standard normal.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field
from scipy.interpolate import BSpline, make_interp_spline

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.record import Matrix, Vector

_DEGREE = 3


@dataclass(frozen=True)
class Line:
    """level + slope · (x − ½), whose priors have these standard deviations."""

    level_sd: float
    slope_sd: float
    kind: Literal["line"] = "line"

    @property
    def size(self) -> int:
        return 2

    @property
    def root(self) -> Array:
        return np.diag([self.level_sd, self.slope_sd])

    def evaluate(self, coefficients: Array, x: Array) -> Array:
        return np.asarray(coefficients[:, :1] + coefficients[:, 1:] * (x - 0.5))


@dataclass(frozen=True, eq=False)
class Spline:
    """What a cubic spline adds to a line. Each coefficient is its change of slope at one site.

    Beyond [0, 1] it goes on straight.
    """

    knots: Vector
    kind: Literal["spline"] = "spline"

    @classmethod
    def on(cls, points: Array) -> Self:
        """With knots at `points`, which run from 0 to 1."""
        steps = np.arange(1, _DEGREE + 1)
        return cls(np.r_[-points[1] * steps[::-1], points, 1 + (1 - points[-2]) * steps])

    @property
    def size(self) -> int:
        return len(self.sites) - 2

    @cached_property
    def sites(self) -> Array:
        """Greville's abscissae: as B-spline coefficients they give the line y = x."""
        return (self.knots[1:-3] + self.knots[2:-2] + self.knots[3:-1]) / _DEGREE

    @cached_property
    def hinges(self) -> Array:
        """(sites, size) B-spline coefficients that turn at one site each, less their line."""
        hinges = np.maximum(self.sites[:, None] - self.sites[1:-1], 0)
        line = np.linalg.qr(np.vander(self.sites, 2))[0]
        return np.asarray(hinges - line @ (line.T @ hinges))

    def root(self, order: int) -> Array:
        """The prior, up to a factor τ, that charges for the derivative of this order.

        Order 2 is a P-spline's: independent changes of slope. Each further order damps the
        cosine wave of frequency j among them by about another 1 / j.
        """
        return np.asarray(self._waves * (1 + (np.arange(self.size) / 2) ** 2) ** (1 - order / 2))

    @cached_property
    def _waves(self) -> Array:
        frequencies = np.arange(self.size)
        waves = np.cos(np.pi * np.outer(frequencies + 0.5, frequencies) / self.size)
        waves[:, 0] /= np.sqrt(2)
        spacings = (self.sites[2:] - self.sites[:-2]) * self.size / 2
        return np.asarray(waves / (self.size * spacings[:, None]))

    def evaluate(self, coefficients: Array, x: Array) -> Array:
        spline = BSpline.construct_fast(self.knots, self.hinges @ coefficients.T, _DEGREE)
        inside = np.clip(x, 0, 1)
        values = spline(inside)
        if (beyond := np.flatnonzero(inside != x)).size:
            values[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
        return np.asarray(values.T)


Term = Annotated[Line | Spline, Field(discriminator="kind")]
Terms = tuple[Term, ...]


def design(terms: Terms, data: Data) -> Array:
    """(p, n) the terms' columns at the rows, which keep them."""
    if terms not in data.designs:
        assert data.x is not None
        data.designs[terms] = columns(terms, data.x)
    return data.designs[terms]


def columns(terms: Terms, x: Array) -> Array:
    return np.ascontiguousarray(np.vstack([t.evaluate(np.eye(t.size), x) for t in terms]))


def blocks(terms: Terms) -> list[slice]:
    """Where each term's coefficients lie among all."""
    ends = np.cumsum([term.size for term in terms]).tolist()
    return [slice(end - term.size, end) for term, end in zip(terms, ends, strict=True)]


@dataclass(frozen=True, eq=False)
class Predictor:
    """m functions of x with the same terms."""

    terms: Terms
    coefficients: Matrix
    """(m, p)"""

    @classmethod
    def through(cls, x: Array, values: Array) -> Self:
        """The splines that interpolate (m, points) `values` at x, which runs from 0 to 1."""
        curves = make_interp_spline(x, values.T, _DEGREE)
        spline = Spline(curves.t)
        basis = np.column_stack([np.ones_like(spline.sites), spline.sites - 0.5, spline.hinges])
        return cls(
            (Line(1, 1), spline), np.asarray(np.linalg.solve(basis, curves.c).T, dtype=float)
        )

    @classmethod
    def like(cls, other: "Predictor", terms: Terms) -> Self:
        """The nearest functions to `other` that these terms can make."""
        x = np.linspace(0, 1, 4 * blocks(terms)[-1].stop)
        x = np.union1d(x, [s for t in terms if isinstance(t, Spline) for s in t.sites.clip(0, 1)])
        return cls(terms, other.evaluate(x) @ np.linalg.pinv(columns(terms, x)))

    def evaluate(self, x: Array) -> Array:
        """(m, n)"""
        parts = zip(self.terms, blocks(self.terms), strict=True)
        return np.asarray(sum(term.evaluate(self.coefficients[:, at], x) for term, at in parts))

    def at(self, data: Data, level_beyond: bool = False) -> Array:
        """(m, n) at the rows. With `level_beyond`, the ends of the range of x hold beyond it."""
        if (matrix := data.designs.get(self.terms)) is not None:
            return np.asarray(self.coefficients @ matrix)
        assert data.x is not None
        return self.evaluate(np.clip(data.x, 0, 1) if level_beyond else data.x)

"""Functions of x as sums of terms. A term owns its columns and the prior of their coefficients.

A prior is given by its root R: coefficients = R a, with a standard normal.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy.interpolate import BSpline, make_interp_spline

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.record import Matrix, Vector

_DEGREE = 3
_TICKS = 1024  # Several to each span of the finest spline.


@dataclass(frozen=True)
class _Term:
    column: int
    """Its covariate."""
    sd: float | None
    """Of its prior, if that is fixed. Otherwise the data choose, and may choose 0."""


@dataclass(frozen=True)
class Level(_Term):
    kind: Literal["level"] = "level"
    size: ClassVar[int] = 1

    def root(self, order: int) -> Array:
        return np.ones((1, 1))

    def evaluate(self, coefficients: Array, x: Array) -> Array:
        return np.asarray(coefficients + 0 * x)


@dataclass(frozen=True)
class Line(_Term):
    """slope · (x − ½)"""

    kind: Literal["line"] = "line"
    size: ClassVar[int] = 1

    def root(self, order: int) -> Array:
        return np.ones((1, 1))

    def evaluate(self, coefficients: Array, x: Array) -> Array:
        return np.asarray(coefficients * (x - 0.5))


@dataclass(frozen=True)
class Category(_Term):
    """A coefficient for each level. They sum to 0, so an unknown level, −1, gets their mean."""

    size: int
    kind: Literal["category"] = "category"

    def root(self, order: int) -> Array:
        return np.eye(self.size) - 1 / self.size

    def evaluate(self, coefficients: Array, x: Array) -> Array:
        return np.pad(coefficients, ((0, 0), (0, 1)))[:, np.nan_to_num(x).astype(np.intp)] + 0 * x


@dataclass(frozen=True, eq=False)
class Spline(_Term):
    """What a cubic spline adds to a line. Each coefficient is its change of slope at one site.

    Beyond [0, 1] it goes on straight.
    """

    knots: Vector
    kind: Literal["spline"] = "spline"
    __eq__, __hash__ = object.__eq__, object.__hash__  # Its knots are an array.

    @classmethod
    def on(cls, points: Array, column: int = 0) -> Self:
        """With knots at `points`, which run from 0 to 1."""
        steps = np.arange(1, _DEGREE + 1)
        return cls(
            column, None, np.r_[-points[1] * steps[::-1], points, 1 + (1 - points[-2]) * steps]
        )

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

    @property
    def with_line(self) -> Array:
        """(sites, 2 + size) the B-spline coefficients of a level, a line and the hinges."""
        return np.column_stack([np.ones_like(self.sites), self.sites - 0.5, self.hinges])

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


Term = Annotated[Level | Line | Spline | Category, Field(discriminator="kind")]
Terms = tuple[Term, ...]


def design(terms: Terms, data: Data) -> Array:
    """The terms' columns at the rows, which keep them."""
    if terms not in data.designs:
        assert data.x is not None
        data.designs[terms] = columns(terms, data.x)
    found: Array = data.designs[terms]
    return found


def columns(terms: Terms, x: Array) -> Array:
    """X (p, n). Among several covariates rows are often picked, so there each is contiguous."""
    matrix = np.empty((blocks(terms)[-1].stop, len(x)), order="C" if x.ndim == 1 else "F")
    for term, block in zip(terms, blocks(terms), strict=True):
        matrix[block] = term.evaluate(np.eye(term.size), _own(term, x))
    return matrix


def _own(term: Term, x: Array) -> Array:
    return x if x.ndim == 1 else x[:, term.column]


def blocks(terms: Terms) -> list[slice]:
    """Where each term's coefficients lie among all."""
    ends = accumulate(term.size for term in terms)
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
        spline = Spline(0, None, curves.t)
        return cls(
            (Level(0, 1), Line(0, 1), spline),
            np.asarray(np.linalg.solve(spline.with_line, curves.c).T, dtype=float),
        )

    def on(self, terms: Terms) -> Self:
        """The nearest functions that the same terms can make with other knots."""
        parts = []
        for old, new, block in zip(self.terms, terms, blocks(self.terms), strict=True):
            parts.append(self.coefficients[:, block].copy())
            if isinstance(new, Spline):
                x = np.union1d(np.linspace(0, 1, 4 * new.size), new.sites.clip(0, 1))
                basis = np.vstack([np.ones(len(x)), x - 0.5, new.evaluate(np.eye(new.size), x)])
                fitted = old.evaluate(parts[-1], x) @ np.linalg.pinv(basis)
                # A spline follows its line, and the level comes first.
                parts[0] += fitted[:, :1]
                parts[-2] += fitted[:, 1:2]
                parts[-1] = fitted[:, 2:]
        return type(self)(terms, np.hstack(parts))

    def evaluate(self, x: Array) -> Array:
        """(m, n)"""
        values = np.zeros((len(self.coefficients), len(x)))
        for term, block in zip(self.terms, blocks(self.terms), strict=True):
            if not isinstance(term, Spline) or self.coefficients[:, block].any():
                values += term.evaluate(self.coefficients[:, block], _own(term, x))
        return values

    def summed(self, data: Data, values: Array) -> Array:
        """(m, p) the sums of (m, n) values times each column, with numbers rounded to ticks."""
        assert data.x is not None
        sums, totals = [], dict[int, tuple[Array, Array]]()
        for term in self.terms[1:]:
            if term.column not in totals:
                ticks = 1 if isinstance(term, Category) else _TICKS
                places = (_own(term, data.x) * ticks + 0.5).astype(np.intp)
                table = np.array([np.bincount(places, row) for row in values], dtype=np.float64)
                totals[term.column] = table, np.arange(table.shape[1]) / ticks
            table, x = totals[term.column]
            sums.append(table @ term.evaluate(np.eye(term.size), x).T)
        return np.hstack([values.sum(axis=1, keepdims=True), *sums])

    def at(self, data: Data, level_beyond: bool = False) -> Array:
        """(m, n) at the rows. With `level_beyond`, the ends of the range of x hold beyond it."""
        if self.terms in data.designs:
            return self.coefficients @ design(self.terms, data)
        assert data.x is not None
        x = data.x
        if level_beyond:
            numeric = [term.column for term in self.terms if isinstance(term, Line)]
            x = (
                np.clip(x, 0, 1)
                if x.ndim == 1
                else np.where(np.isin(range(x.shape[1]), numeric), np.clip(x, 0, 1), x)
            )
        return self.evaluate(x)

"""Fisher scoring: the quadratic in each of a model's functions of x.

With columns X, and the score u and information w of each row: G = X diag(w) Xᵀ, gradient X u.
"""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.solve import Quadratic
from unbraid.model.data import Data
from unbraid.model.model import Posterior
from unbraid.model.terms import Predictor, Spline, Terms, design

_STRIPS_PER_KNOT = 8
_LEAST_RATIO = 0.2  # Of Fisher's information to EM's, so that no step is over 5 of EM's.
_LONGEST_STEP = 4.0  # That one row may ask of a log weight.
_LEAST_STRETCH = 1.5  # A row's information about log s; a Gaussian's is 2.


class Strips:
    """Terms' columns, averaged over narrow strips of x, from which G costs little.

    A step takes its gradient from the rows themselves, so it leads to the same mode.
    """

    def __init__(self, terms: Terms, data: Data) -> None:
        self.columns, self._starts = design(terms, data), None
        spline, x = terms[-1], data.x
        if isinstance(spline, Spline) and x is not None and x.ndim == 1 and data.subject is None:
            strips = np.interp(x, spline.knots, _STRIPS_PER_KNOT * np.arange(len(spline.knots)))
            self._starts = np.flatnonzero(np.diff(strips.astype(np.intp), prepend=-1))
            self.columns = self.sums(self.columns * data.counts) / self.sums(data.counts[None])

    @classmethod
    def of(cls, terms: Terms, data: Data) -> "Strips":
        if (cls, terms) not in data.designs:
            data.designs[cls, terms] = cls(terms, data)
        strips: Strips = data.designs[cls, terms]
        return strips

    def sums(self, values: Array) -> Array:
        """(m, strips) from (m, n)."""
        return values if self._starts is None else np.add.reduceat(values, self._starts, axis=1)

    def gram(self, information: Array) -> Array:
        """(m, p, p) from (m, n)."""
        scaled = (self.columns * root for root in np.sqrt(self.sums(information)))
        return np.array([matrix @ matrix.T for matrix in scaled])

    def fitting(self, information: Array, targets: Array) -> Quadratic:
        """Of weighted least squares; `targets` are already times their information."""
        return Quadratic(self.gram(information), self.sums(targets) @ self.columns.T)


def quadratic_of(predictor: Predictor, data: Data, information: Array, pull: Array) -> Quadratic:
    """From each row's information and score, both (m, n)."""
    grams = Strips.of(predictor.terms, data).gram(information)
    return Quadratic.around(predictor.coefficients, grams, pull @ design(predictor.terms, data).T)


def curve_rows(posterior: Posterior) -> tuple[Array, Array]:
    """Each row's information about each curve, and its score, both (K, n)."""
    pull = posterior.mass * posterior.score
    information = posterior.mass * posterior.over_atoms(posterior.kernel.information)
    if posterior.atom_shares is not None:
        # EM's information takes the atom as known. Take off, on average, the score's variance.
        lost = posterior.mass * (posterior.over_atoms(posterior.shifts**2) - posterior.score**2)
        sums = _by_noise(posterior, lost.sum(axis=1), information.sum(axis=1))
        information *= np.maximum(1 - sums[0] / (sums[1] + 1e-300), _LEAST_RATIO)[:, None]
    return information, pull


def curve_quadratic(posterior: Posterior, curves: Predictor) -> Quadratic:
    columns = design(curves.terms, posterior.data)
    information, pull = curve_rows(posterior)
    grams, gradient = Strips.of(curves.terms, posterior.data).gram(information), pull @ columns.T
    if (subjects := posterior.subjects) is not None and posterior.model.subject_root.any():
        spread, shares = posterior.spread, subjects.probabilities
        pulls = subjects.sums(pull * spread) - shares[:, :, None] * subjects.means
        for k, weights in enumerate(information * spread):
            shared = np.vstack([subjects.sums(columns * weights), pulls[k : k + 1]])
            explained = subjects.explained(shared, weights * spread[k % len(spread)], shares[k])
            grams[k] -= explained[:-1] @ explained[:-1].T
            gradient[k] -= explained[:-1] @ explained[-1]
    return Quadratic.around(curves.coefficients, grams, gradient)


def weight_quadratic(
    data: Data, responsibilities: Array, weights: Array, logs: Predictor
) -> Quadratic:
    """The multinomial in its Poisson form, which treats the K functions alike."""
    drawn = responsibilities * data.draws
    expected = weights * drawn.sum(axis=0)
    information = np.maximum(expected, drawn / _LONGEST_STEP)
    centred = replace(logs, coefficients=logs.coefficients - logs.coefficients.mean(axis=0))
    return quadratic_of(centred, data, information, drawn - expected)


def spread_quadratic(posterior: Posterior, logs: Predictor) -> Quadratic:
    score, mass = posterior.spread_score, posterior.mass
    # A spread at its floor, as on a point mass, is pulled no lower.
    is_free = posterior.spread > posterior.model.least_spread * 1.001
    pull, squares, mass = _by_noise(posterior, mass * score * is_free, mass * score**2, mass)
    per_row = np.maximum(squares.sum(axis=1) / (mass.sum(axis=1) + 1e-9), _LEAST_STRETCH)
    return quadratic_of(logs, posterior.data, mass * per_row[:, None], pull)


def _by_noise(posterior: Posterior, *tables: Array) -> Array:
    """(K, n) tables, each summed over the components if they share one noise."""
    if len(posterior.model.noises) > 1:
        return np.array(tables)
    return np.array([table.sum(axis=0, keepdims=True) for table in tables])

"""Fisher scoring: the quadratic in each of a model's functions of x.

With columns X, and the score u and information w of each row: G = X diag(w) Xᵀ, gradient X u.
"""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.solve import Quadratic
from unbraid.model.data import Data
from unbraid.model.model import Posterior
from unbraid.model.terms import Predictor, Spline, Terms, columns, design

_STRIPS_PER_KNOT = 8  # A spline's columns then hardly change within one.
_CACHED = 100_000  # Numbers that the processor's cache holds.
_NEGLIGIBLE = 0.02  # As a root of information, relative to the mean.
_LEAST_RATIO = 0.2  # Of Fisher's information to EM's, so that no step is over 5 of EM's.
_LONGEST_STEP = 4.0  # That one row may ask of a log weight.
_LEAST_STRETCH = 1.5  # A row's information about log s; a Gaussian's is 2.


class Strips:
    """Terms' columns at the middles of narrow strips of x, from which G costs little.

    Scores come from the rows themselves, so this adds no bias. The gradient uses the same
    columns: any part of it that G did not span would pass for evidence of wild wiggles.
    """

    def __init__(self, terms: Terms, data: Data) -> None:
        spline, x, self._starts = terms[-1], data.x, None
        if isinstance(spline, Spline) and x is not None and x.ndim == 1 and data.subject is None:
            strips = np.interp(x, spline.knots, _STRIPS_PER_KNOT * np.arange(len(spline.knots)))
            self._starts = np.flatnonzero(np.diff(strips.astype(np.intp), prepend=-1))
            totals, moments = self.sums(np.array([data.counts, data.counts * x]))
            self.columns = columns(terms, moments / totals)
        else:
            self.columns = design(terms, data)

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
        roots = np.sqrt(self.sums(information))
        if self.columns.size < _CACHED // 4:
            scaled = self.columns * roots[:, None]
            return np.asarray(scaled @ scaled.mT)
        grams = np.zeros((len(roots), len(self.columns), len(self.columns)))
        for k, root in enumerate(roots):
            # Where components are apart, most rows say nothing of this one.
            telling = np.flatnonzero(root > _NEGLIGIBLE * root.mean())
            for rows in np.array_split(telling, 1 + len(telling) * len(self.columns) // _CACHED):
                scaled = self.columns.T[rows]
                scaled *= root[rows, None]
                grams[k] += scaled.T @ scaled
        return grams

    def summed(self, values: Array) -> Array:
        """(m, p) from (m, n)."""
        return self.sums(values) @ self.columns.T

    def fitting(self, information: Array, targets: Array) -> Quadratic:
        """Of weighted least squares; `targets` are already times their information."""
        return Quadratic(self.gram(information), self.summed(targets))


def quadratic_of(predictor: Predictor, data: Data, information: Array, pull: Array) -> Quadratic:
    """From each row's information and score, both (m, n)."""
    strips = Strips.of(predictor.terms, data)
    return Quadratic.around(predictor.coefficients, strips.gram(information), strips.summed(pull))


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


def curve_pull(posterior: Posterior, rows: tuple[Array, Array] | None = None) -> Array:
    """(K, n) each row's score, less what its subject's own level would take up."""
    if (subjects := posterior.subjects) is None:
        return posterior.mass * posterior.score if rows is None else rows[1]
    (information, pull), spread = rows or curve_rows(posterior), posterior.spread
    of_prior = subjects.mass[:, :, None] * subjects.means
    if posterior.atom_shares is not None:
        # Subjects' levels come from their means, so a skewed noise must not pull on all of them.
        totals = (np.array([pull, information]) * spread) @ subjects.columns.T
        excess, slope = _by_noise(posterior, totals[0] - of_prior.sum(axis=1), totals[1])
        pull = (
            pull
            - information * (np.vecdot(excess, slope) / (np.vecdot(slope, slope) + 1e-300))[:, None]
        )
    pulls = subjects.sums(pull * spread) - of_prior
    steps = np.einsum(
        "kuef,kuf->kue", subjects.inverse(information * spread**2, subjects.mass), pulls
    )
    return pull - information * spread * subjects.along_rows(steps)


def curve_quadratic(posterior: Posterior, curves: Predictor) -> Quadratic:
    strips, rows = Strips.of(curves.terms, posterior.data), curve_rows(posterior)
    grams = strips.gram(rows[0])
    if (subjects := posterior.subjects) is not None:
        spread = np.broadcast_to(posterior.spread, rows[0].shape)
        for k, weights in enumerate(rows[0] * spread):
            explained = subjects.explained(
                strips.columns, weights, weights * spread[k], subjects.mass[k]
            )
            grams[k] -= explained @ explained.T
    return Quadratic.around(curves.coefficients, grams, strips.summed(curve_pull(posterior, rows)))


def gradients(posterior: Posterior) -> dict[str, Array]:
    """Of the log likelihood, by the model's field; without the terms' columns, which are large."""
    model, data = posterior.model, posterior.data
    drawn = posterior.responsibilities * data.draws
    found = {"weights": drawn.sum(axis=1), "stray_weight": data.size - posterior.mass.sum()}
    if model.curves is not None:
        found["curves"] = model.curves.summed(data, curve_pull(posterior))
    if model.log_weights is not None:
        surprise = drawn - posterior.weights * drawn.sum(axis=0)
        found["log_weights"] = model.log_weights.summed(data, surprise)
    if model.log_spread is not None:
        found["log_spread"] = model.log_spread.summed(data, _spread_pull(posterior))
    return found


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
    squares, mass = _by_noise(posterior, mass * score**2, mass)
    per_row = np.maximum(squares.sum(axis=1) / (mass.sum(axis=1) + 1e-9), _LEAST_STRETCH)
    return quadratic_of(logs, posterior.data, mass * per_row[:, None], _spread_pull(posterior))


def _spread_pull(posterior: Posterior) -> Array:
    """A spread at its floor, as on a point mass, is pulled no lower."""
    is_free = posterior.spread > posterior.model.least_spread * 1.001
    return np.asarray(_by_noise(posterior, posterior.mass * posterior.spread_score * is_free)[0])


def _by_noise(posterior: Posterior, *tables: Array) -> Array:
    """(K, n) tables, each summed over the components if they share one noise."""
    if len(posterior.model.noises) > 1:
        return np.array(tables)
    return np.array([table.sum(axis=0, keepdims=True) for table in tables])

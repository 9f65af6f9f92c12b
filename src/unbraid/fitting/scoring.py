"""Fisher scoring: the quadratic in each of a model's functions of x.

With columns X, and the score u and information w of each row: G = X diag(w) Xᵀ, gradient X u.
"""

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.solve import Quadratic
from unbraid.model.data import Data
from unbraid.model.model import Posterior
from unbraid.model.terms import Predictor, design

_LEAST_RATIO = 0.2  # Of Fisher's information to EM's, so that no step is over 5 of EM's.
_LONGEST_STEP = 4.0  # That one row may ask of a log weight.
_LEAST_STRETCH = 1.5  # A row's information about log s; a Gaussian's is 2.


def gram(columns: Array, information: Array) -> Array:
    """(m, p, p) from (p, n) columns and (m, n) information."""
    scaled = (columns * root for root in np.sqrt(information))
    return np.array([matrix @ matrix.T for matrix in scaled])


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
    grams, gradient = gram(columns, information), pull @ columns.T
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
    columns = design(logs.terms, data)
    information = np.maximum(expected, drawn / _LONGEST_STEP)
    centred = logs.coefficients - logs.coefficients.mean(axis=0)
    return Quadratic.around(centred, gram(columns, information), (drawn - expected) @ columns.T)


def spread_quadratic(posterior: Posterior, logs: Predictor) -> Quadratic:
    score, mass = posterior.spread_score, posterior.mass
    # A spread at its floor, as on a point mass, is pulled no lower.
    is_free = posterior.spread > posterior.model.least_spread * 1.001
    pull, squares, mass = _by_noise(posterior, mass * score * is_free, mass * score**2, mass)
    per_row = np.maximum(squares.sum(axis=1) / (mass.sum(axis=1) + 1e-9), _LEAST_STRETCH)
    columns = design(logs.terms, posterior.data)
    grams = gram(columns, mass * per_row[:, None])
    return Quadratic.around(logs.coefficients, grams, pull @ columns.T)


def _by_noise(posterior: Posterior, *tables: Array) -> Array:
    """(K, n) tables, each summed over the components if they share one noise."""
    if len(posterior.model.noises) > 1:
        return np.array(tables)
    return np.array([table.sum(axis=0, keepdims=True) for table in tables])

"""What the rows of one subject have in common: a level, and along one x a slope.

They are R a, with a standard normal, and are integrated out. Without them, many rows would sort
subjects into high and low, whatever the shapes of their curves. With columns V = Rᵀ Z and
residuals r of the precision w, a has the precision A = I + V w Vᵀ and the mean A⁻¹ V w r.
For counts and intervals, r and w are those of Newton's method, which is Laplace's approximation.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from unbraid.arrays import Array
from unbraid.model.data import Data

_DRAG = 4.0  # In standard deviations: a stray pulls on its subject no harder than this.


def subject_columns(root: Array, data: Data) -> Array:
    """V (effects, n)."""
    if len(root) == 1 or data.x is None:
        return np.broadcast_to(root[:1].T, (len(root), len(data)))
    return np.asarray(root[:1].T + root[1:].T * (data.x - 0.5))


class Subjects:
    """Each subject's a if it were on each component. Arrays are (K, subjects, …)."""

    probabilities: Array  # That it is.

    def __init__(self, root: Array, data: Data, residuals: Array, variances: Array) -> None:
        """From (K, n) centred residuals, and their variances within a subject."""
        self.data, self.columns = data, subject_columns(root, data)
        limit = _DRAG * np.sqrt(variances + (self.columns**2).sum(axis=0))
        weights = data.counts / variances
        pulls = self.sums(weights * np.clip(residuals, -limit, limit))
        self.covariances, determinants = _inverse(np.eye(len(root)) + self.grams(weights))
        self.means: Array = np.einsum("kuef,kuf->kue", self.covariances, pulls)
        # What integrating a out adds to the log likelihood at its mean.
        self.log_factors = -((self.means**2).sum(axis=2) + np.log(determinants)) / 2

    @cached_property
    def mass(self) -> Array:
        return self.probabilities * self.data.subject_copies

    @cached_property
    def taken(self) -> Array:
        """(K, effects, effects) Σ (I − A⁻¹): the freedom that a takes from the rows."""
        left = np.eye(len(self.columns)) - self.covariances
        return np.asarray((self.mass[:, :, None, None] * left).sum(axis=1))

    @cached_property
    def offsets(self) -> Array:
        """(K, n) of each row from its curve."""
        return self.along_rows(self.means)

    def sums(self, values: Array) -> Array:
        """(m, subjects, effects) V v for each row v of (m, n)."""
        return self.data.by_subject(values[:, None] * self.columns).mT

    def grams(self, weights: Array) -> Array:
        """(m, subjects, effects, effects) V diag(w) Vᵀ for each row w of (m, n)."""
        effects = range(len(self.columns))
        first, second = np.triu_indices(len(effects))
        sums = self.data.by_subject(weights[:, None] * (self.columns[first] * self.columns[second]))
        return sums.mT[
            ..., np.add.outer(effects, effects)
        ]  # With up to two effects, i + j will do.

    def explained(self, columns: Array, weights: Array, information: Array, prior: Array) -> Array:
        """(p, subjects · effects) E, such that integrating a out takes E Eᵀ from the information
        about the coefficients of (p, n) `columns` (a Schur complement).

        `weights` (n,) is each row's information between those and its offset, `information` that
        about its offset alone, and `prior` (subjects,) the weight of each subject's prior.
        """
        subject, count = self.data.subject, len(self.columns)
        assert subject is not None
        factors = np.linalg.cholesky(self.inverse(information[None], prior[None])[0])
        entries = np.einsum("en,nef->nf", self.columns * weights, factors[subject])
        places = count * subject[:, None] + np.arange(count)
        table = entries.ravel(), places.ravel(), np.arange(0, entries.size + 1, count)
        return np.asarray(csc_array(table) @ columns.T).T

    def inverse(self, information: Array, prior: Array) -> Array:
        """Of the information about a, from the rows' (m, n) and the prior's (m, subjects)."""
        prior = prior[:, :, None, None] + 1e-100
        precisions = np.eye(len(self.columns)) * (1 + 1e-9) + self.grams(information) / prior
        return _inverse(precisions)[0] / prior

    def along_rows(self, effects: Array) -> Array:
        """(K, n) Vᵀ a for (K, subjects, effects) values of a."""
        of_rows = effects.transpose(2, 0, 1).take(self.data.subject, axis=2)  # type: ignore[arg-type]
        return np.asarray(np.einsum("ekn,en->kn", of_rows, self.columns))


def _inverse(matrices: Array) -> tuple[Array, Array]:
    """Of many 1 × 1 or 2 × 2 precisions of at least I, and their determinants. LAPACK is slow."""
    if matrices.shape[-1] == 1:
        return 1 / matrices, matrices[..., 0, 0]
    determinants = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2
    determinants = np.maximum(determinants, 1)
    adjugates = matrices[..., ::-1, ::-1] * np.array([[1, -1], [-1, 1]])
    return adjugates / determinants[..., None, None], determinants

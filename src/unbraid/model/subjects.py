"""What the rows of one subject have in common: a level, and along one x a slope.

They are R a, with a standard normal, and are integrated out. Without them, many rows would sort
subjects into high and low, whatever the shapes of their curves. With columns V = Rᵀ Z and
residuals r of the variance w, a has the precision A = I + V Vᵀ / w and the mean A⁻¹ V r / w.
"""

import numpy as np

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

    def __init__(self, root: Array, data: Data, residuals: Array, sds: Array) -> None:
        """From (K, n) centred residuals, and the (K or 1, 1) sds of the noise."""
        self.data, self.columns = data, subject_columns(root, data)
        limit = _DRAG * np.sqrt(sds**2 + (self.columns**2).sum(axis=0))
        pulls = self.sums(data.counts * np.clip(residuals, -limit, limit) / sds**2)
        precisions = np.eye(len(root)) + self.grams(data.counts[None]) / sds[:, :, None, None] ** 2
        self.covariances = np.linalg.inv(precisions)
        self.means: Array = (self.covariances @ pulls[..., None])[..., 0]
        # What integrating a out adds to the log likelihood at its mean.
        self.log_factors = -((self.means**2).sum(axis=2) + np.linalg.slogdet(precisions)[1]) / 2

    @property
    def offsets(self) -> Array:
        """(K, n) of each row from its curve."""
        return np.asarray(np.einsum("kne,en->kn", self.means[:, self.data.subject], self.columns))

    def sums(self, values: Array) -> Array:
        """(m, subjects, effects) V v for each row v of (m, n)."""
        return np.stack([self.data.by_subject(values * column) for column in self.columns], axis=2)

    def grams(self, weights: Array) -> Array:
        """(m, subjects, effects, effects) V diag(w) Vᵀ for each row w of (m, n)."""
        return np.stack([self.sums(weights * column) for column in self.columns], axis=2)

    def explained(self, shared: Array, information: Array, prior: Array) -> Array:
        """(p, subjects · effects) E, such that integrating a out takes E Eᵀ from the information
        about p parameters (a Schur complement).

        `shared` holds their cross terms with a, `information` (n,) is each row's about its offset,
        and `prior` (subjects,) is the weight of each subject's prior.
        """
        precisions = self.grams(information[None])[0] * (1 + 1e-12)
        precisions += (prior[:, None, None] + 1e-200) * np.eye(len(self.columns))
        factors = np.linalg.inv(np.linalg.cholesky(precisions))
        return np.asarray(np.einsum("uef,puf->pue", factors, shared).reshape(len(shared), -1))

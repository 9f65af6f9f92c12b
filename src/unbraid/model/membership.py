"""The only use of Bayes' rule."""

import numpy as np

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.model.shape import normalise

IMPOSSIBLE = -1e15  # A log probability that still adds up.
_LABELLED_STRAY = 0.01  # A row that someone has labelled is this much less often a stray.


class Membership:
    """Bayes' rule, within what labels and subjects allow. Arrays are (K, n)."""

    def __init__(
        self,
        data: Data,
        weights: Array,
        log_density: Array,
        stray_weight: float,
        log_factors: Array | float = 0.0,
    ) -> None:
        """`log_factors` (K, subjects) is what each subject's own level adds."""
        self.data = data
        stray = data.log_background + np.log(stray_weight / (1 - stray_weight))
        prior = np.log(weights)
        if data.label is not None:
            allowed = (data.label < 0) | (data.label == np.arange(len(weights))[:, None])
            prior = np.where(allowed, prior, IMPOSSIBLE)
            stray = stray + np.log(_LABELLED_STRAY) * (data.label >= 0)
        if data.subject is None:
            if data.label is not None:
                stray = stray + normalise(prior)[1]
            self.probabilities, inlier = normalise(prior + log_density)
            kept, totals = _either(inlier, stray)
            self.log_density: Array = totals + np.log1p(-stray_weight)
            self.log_likelihood = float(data.counts @ self.log_density)
        else:
            # P(k | subject) ∝ λ_k Π_rows ((1 − ε) f_k + ε b), with log λ_k averaged over the rows.
            kept, totals = _either(log_density, stray)
            logs = data.by_subject(data.counts * totals + data.portions * prior)
            shares, logs = normalise(logs + log_factors)
            self.of_subjects = shares
            self.probabilities = shares[:, data.subject]
            self.log_likelihood = float(
                logs @ data.subject_copies + data.size * np.log1p(-stray_weight)
            )
        self.responsibilities: Array = self.probabilities * kept
        self.mass: Array = self.responsibilities * data.rows

    @property
    def outlier_score(self) -> Array:
        return np.asarray(np.maximum(1 - self.responsibilities.sum(axis=0), 0))


def _either(inlier: Array, stray: Array) -> tuple[Array, Array]:
    """The probability of the first, and the log of their sum, from their logs."""
    top = np.maximum(inlier, stray)
    first = np.exp(np.maximum(inlier - top, -200))
    total = first + np.exp(np.maximum(stray - top, -200))
    return first / total, top + np.log(total)

"""The result for groups in one column."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np
from scipy.special import ndtri

from unbraid.arrays import Array, Column, Indices, read_numbers
from unbraid.model.covariance import lengths, noise_loadings
from unbraid.model.data import Data
from unbraid.record import Matrix, Record, Vector
from unbraid.results.density import Density, DensityTable
from unbraid.results.result import Posterior, Result, RowExtras, require_probability

_ZERO, _ONE = np.zeros(1), np.ones(1)  # The height and the spread of every group.


class CutPoint(Record):
    """A value of y at which one group becomes likelier than another."""

    y: float
    below: int
    above: int
    interval: tuple[float, float] | None = None
    """95%."""


class HistogramPreview(Record):
    """A histogram of the rows without strays, for plots without the data."""

    edges: Vector
    counts: Vector


class GroupResult(Result):
    """What groups in one column and in several have in common."""

    def posterior(self, y: Column, **extras: Unpack[RowExtras]) -> Posterior:
        """Membership, labels, log density and outlier scores in one pass."""
        return self._posterior(None, y, **extras)

    def predict_proba(self, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n, K) membership probabilities."""
        return self.posterior(y, **extras).probabilities

    def predict_labels(self, y: Column, **extras: Unpack[RowExtras]) -> Indices:
        """(n,) the likeliest group; -1 for a stray or a missing value."""
        return self.posterior(y, **extras).labels

    def score_samples(self, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n,) log p(y)."""
        return self.posterior(y, **extras).log_density

    def outlier_score(self, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n,) the probability that a value belongs to no group."""
        return self.posterior(y, **extras).outlier_score


class MixtureResult(GroupResult):
    model: Literal["mixture"] = "mixture"
    means: Vector
    mean_intervals: Matrix | None = None
    """(K, 2) 95% intervals."""
    components: list[Density]
    """Each group's density, given by its part of the mixing measure."""
    simultaneous_densities: DensityTable | None = None
    """With the bootstrap: `densities` with 95% bands that each hold a whole density at once."""
    cut_points: list[CutPoint]
    y_range: tuple[float, float]
    """The range of the data, without strays."""
    preview: HistogramPreview

    def component_pdf(self, y: Column) -> Array:
        """(n, K) densities, each of which integrates to 1; for counts, probabilities."""
        values, model = read_numbers(y, "y"), self.parameters
        noises = map(model.noise, range(model.count))
        return np.column_stack([model.family.pdf(values, noise) for noise in noises])

    def sample(
        self,
        n: int,
        seed: int | None = None,
        *,
        exposure: Column | None = None,
        trials: Column | None = None,
    ) -> tuple[Array, Indices]:
        """n new values, and the group that each came from."""
        return self._sample(Data.at(np.full(n, 0.5)), seed, exposure, trials)

    def quantile(self, probability: float | Sequence[float]) -> Array:
        """(K,) the value below which this share of each group lies; (shares, K) for a list."""
        if not isinstance(probability, int | float | np.number):
            return np.array([self.quantile(share) for share in probability])
        require_probability(probability, "probability")
        model = self.parameters
        noises = map(model.noise, range(model.count))
        return np.hstack([model.family.quantile(_ZERO, _ONE, n, probability) for n in noises])

    def quantile_intervals(self, probability: float, level: float = 0.95) -> Array:
        """(K, 2) an interval for each group's quantile."""
        require_probability(probability, "probability")
        require_probability(level, "level")
        model, root, intervals = self.parameters, self._require_covariance(), []
        for k in range(model.count):
            error = lengths(noise_loadings(model, root, k, lambda n: n.quantile(probability)))
            shifts = ndtri((1 + level) / 2) * error * np.array([-1, 1])
            intervals.append(model.family.quantile(shifts, _ONE, model.noise(k), probability))
        return np.array(intervals)

    def in_range(self, y: Column) -> Array:
        """(n,) whether each value lies within the data's range."""
        values = read_numbers(y, "y")
        return np.asarray((self.y_range[0] <= values) & (values <= self.y_range[1]))

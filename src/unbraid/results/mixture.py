"""The result for groups in one column."""

from typing import Literal

import numpy as np

from unbraid.arrays import Array, Column, Indices, read_numbers
from unbraid.results.density import Density, DensityTable
from unbraid.results.fit import Fit, Posterior, require_probability
from unbraid.results.record import Matrix, Record, Vector


class CutPoint(Record):
    """A value of y at which one group becomes likelier than another."""

    y: float
    below: int
    above: int


class HistogramPreview(Record):
    """A histogram of the rows without strays, for plots without the data."""

    edges: Vector
    counts: Vector


class MixtureFit(Fit):
    """p(y) = Σ weights[k] components[k](y)."""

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
        """(n, K) densities; each column integrates to 1."""
        values = read_numbers(y, "y")
        return np.column_stack([component.pdf(values) for component in self.components])

    def quantile(self, probability: float) -> Array:
        """(K,) the value below which this share of each group lies."""
        require_probability(probability, "probability")
        return np.array([component.quantile(probability) for component in self.components])

    def in_range(self, y: Column) -> Array:
        """(n,) whether each value lies within the data's range."""
        values = read_numbers(y, "y")
        return np.asarray((self.y_range[0] <= values) & (values <= self.y_range[1]))

    def posterior(
        self, y: Column, *, group: Column | None = None, label: Column | None = None
    ) -> Posterior:
        """Membership, labels, log density and outlier scores in one pass."""
        values = read_numbers(y, "y")
        log_pdf = np.array([component.log_pdf(values) for component in self.components])
        return self._posterior(np.log(self.weights)[:, None] + log_pdf, values, group, label)

    def predict_proba(self, y: Column) -> Array:
        """(n, K) membership probabilities."""
        return self.posterior(y).probabilities

    def predict_labels(self, y: Column) -> Indices:
        """(n,) the likeliest group; -1 for a stray or a missing value."""
        return self.posterior(y).labels

    def score_samples(self, y: Column) -> Array:
        """(n,) log p(y)."""
        return self.posterior(y).log_density

    def outlier_score(self, y: Column) -> Array:
        """(n,) the probability that a value belongs to no group."""
        return self.posterior(y).outlier_score

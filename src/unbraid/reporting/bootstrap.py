"""The optional bootstrap. Each refit is matched to the fit's labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array, Indices
from unbraid.fitting.estimate import Estimate
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.progress import Progress


@dataclass(frozen=True)
class Resamples:
    models: list[Model]
    deviations: Array  # (resamples, K, points) of each from the fit.

    @property
    def errors(self) -> Array:
        return np.asarray(np.sqrt(np.mean(self.deviations**2, axis=0)))

    def maxima(self, errors: Array) -> Array:
        """(resamples, K) each one's largest deviation, in units of `errors`."""
        return np.asarray((np.abs(self.deviations) / (errors + 1e-300)).max(axis=2))

    def intervals(self, quantity: Callable[[Model], Array]) -> Array:
        """(K, 2) from the percentiles."""
        draws = [quantity(model) for model in self.models]
        return np.asarray(np.quantile(draws, [0.025, 0.975], axis=0, method="weibull").T)


def bootstrap(
    estimate: Estimate,
    order: Indices,
    view: Callable[[Model], Array],
    resamples: int,
    progress: Progress,
) -> Resamples:
    """`estimate` is as it was fitted, and is reported in this `order`. `view` gives (K, points)."""
    rng, data = np.random.default_rng(0), estimate.state.problem.data
    fitted, models = view(estimate.state.model.reordered(order)), []
    for done in range(resamples):
        progress("bootstrap", done / resamples)
        model = estimate.refit(_resampled(data, rng))
        orders = [np.roll(order, shift) for shift in range(model.count)]
        # Row k of a view may be on component k's own points, so each is tried in every place.
        costs = np.empty((model.count, model.count))
        for trial in orders:
            costs[np.arange(model.count), trial] = np.abs(
                view(model.reordered(trial)) - fitted
            ).mean(axis=1)
        models.append(model.reordered(linear_sum_assignment(costs)[1]))
    return Resamples(models, np.array([view(model) for model in models]) - fitted)


def _resampled(data: Data, rng: np.random.Generator) -> Data:
    """Rows drawn with replacement; whole subjects, if there are subjects."""
    if data.subject is None:
        counts = rng.multinomial(round(data.size), data.counts / data.size).astype(np.float64)
        return data.select(counts > 0, counts[counts > 0])
    copies = data.subject_copies
    draws = rng.multinomial(round(copies.sum()), copies / copies.sum())[data.subject]
    return replace(data, copies=draws.astype(np.float64)).select(draws > 0)

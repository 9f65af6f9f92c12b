"""The covariance of a model's parameters, and the standard errors that follow (delta method).

With a root C Cᵀ of the covariance, a quantity with the gradient g has the standard error |Cᵀ g|.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.model.shape import Atoms, normalise
from unbraid.model.terms import Predictor, columns

_NUDGE = 1e-6  # The step of a finite difference.


class Layout:
    """Where the curves, the log weights, the log spreads and the noises lie in one vector."""

    def __init__(self, model: Model) -> None:
        self.size = 0
        self.curves = self._blocks(_sizes(model.curves))
        self.weights = self._blocks(_sizes(model.log_weights) or [1] * model.count)
        self.spreads = self._blocks(_sizes(model.log_spread))
        self.noises = self._blocks([len(shape.parameters) for shape in model.noises])

    def _blocks(self, sizes: list[int]) -> list[slice]:
        ends = list(accumulate(sizes, initial=self.size))
        self.size = ends[-1]
        return [slice(*pair) for pair in pairwise(ends)]


def noise_loadings(model: Model, root: Array, k: int, quantity: Callable[[Atoms], Array]) -> Array:
    """(m, rank) Cᵀ g for m quantities that depend on the noise of component k."""
    own = Layout(model).noises[k % len(model.noises)]
    return np.asarray(_gradient(model, k, quantity) @ root[own])


def _gradient(model: Model, k: int, quantity: Callable[[Atoms], Array]) -> Array:
    """(m, parameters) by finite differences."""
    shape = model.noises[k % len(model.noises)]
    steps = _NUDGE * np.pad(shape.jacobian, ((1, 0), (0, 0))).reshape(-1, 3, len(shape.owners))
    log_masses, positions = np.moveaxis(steps[:, :2] + shape.table[:2], 1, 0)
    log_masses -= normalise(log_masses, axis=1)[1][:, None]
    sigmas = np.hypot(shape.table.sigmas * np.exp(steps[:, 2]), model.subject_sd)
    values = np.array(
        [np.ravel(quantity(own)) for own in map(Atoms, log_masses, positions, sigmas)]
    )
    return np.asarray((values[1:] - values[0]).T / _NUDGE)


def curve_loadings(
    model: Model, root: Array, data: Data, probability: float | None = None
) -> Iterator[Array]:
    """(n, rank) Cᵀ g for each component's mean at the rows, or for one of its quantiles, on the
    scale of the link. Either is its curve plus its spread times a point of its noise."""
    assert model.curves is not None and data.x is not None
    layout, spreads = Layout(model), model.spread(data)
    of_curve = columns(model.curves.terms, data.x).T
    of_spread = None if model.log_spread is None else columns(model.log_spread.terms, data.x).T
    for k in range(model.count):
        noise, (point, slopes) = k % len(model.noises), _noise_point(model, k, probability)
        moves = slopes @ root[layout.noises[noise]]
        if of_spread is not None:
            moves = moves + point * (of_spread @ root[layout.spreads[noise]])
        loadings = of_curve @ root[layout.curves[k]]
        loadings += spreads[k % len(spreads), :, None] * moves
        yield loadings


@lru_cache(maxsize=64)
def _noise_point(model: Model, k: int, probability: float | None) -> tuple[Array, Array]:
    """The mean or a quantile of component k's noise, as it is midway along x, and its gradient."""
    assert model.curves is not None
    middle = Data.at(np.full((1, 1 + max(term.column for term in model.curves.terms)), 0.5))
    family, height, spreads = model.family, model.heights(middle)[k], model.spread(middle)
    spread = spreads[k % len(spreads)]

    def point(noise: Atoms) -> Array:
        if probability is None:
            return np.asarray((family.link(family.mean(height, spread, noise)) - height) / spread)
        return noise.quantile(probability)

    return point(model.noise(k)), _gradient(model, k, point)


def lengths(loadings: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(loadings, loadings)))


def _sizes(predictor: Predictor | None) -> list[int]:
    return [] if predictor is None else [len(row) for row in predictor.coefficients]

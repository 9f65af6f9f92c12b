"""A model from tables of its functions, in the data's own units."""

import numpy as np

from unbraid.arrays import Array
from unbraid.model.families import Continuous
from unbraid.model.model import Model
from unbraid.model.shape import Atoms, Shape
from unbraid.model.terms import Predictor


def tabulated(
    family: Continuous,
    weights: Array,
    noises: list[Atoms],
    stray_weight: float,
    grid: Array | None = None,
    curves: Array | None = None,
    local_weights: Array | None = None,
    spread: Array | None = None,
) -> Model:
    """On the linear scale. Tables are (K, points), on a `grid` that runs from 0 to 1."""

    def through(table: Array | None) -> Predictor | None:
        return None if grid is None or table is None else Predictor.through(grid, table)

    shift = -family.centre / family.unit if curves is None else 0.0
    return Model(
        family,
        weights,
        tuple(Shape.of(noise.moved(shift, 1 / family.unit)) for noise in noises),
        stray_weight,
        curves=through(None if curves is None else family.link(curves)),
        log_weights=through(None if local_weights is None else np.log(local_weights)),
        log_spread=through(None if spread is None else np.log(spread[: len(noises)])),
    )

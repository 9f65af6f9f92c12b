"""Starts with one component more or fewer than a model has. Each is a membership (K, n)."""

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.state import Part, State
from unbraid.fitting.valleys import cuts

_FAR = 5.0  # In standard deviations.
_FEWEST_ROWS = 10  # That could be a curve.
_EMPTY = 30.0  # The clarity of a valley that is as good as empty.


def merged(state: State, pair: tuple[int, int]) -> Array:
    membership = state.posterior.responsibilities.copy()
    membership[pair[0]] += membership[pair[1]]
    return np.delete(membership, pair[1], axis=0)


def from_far_rows(state: State) -> Array | None:
    """With the rows that lie far from every curve as a further one, if there are enough."""
    posterior, data = state.posterior, state.problem.data
    distances = (np.abs(data.y - posterior.means) / posterior.sds).min(axis=0)
    is_far = (distances > _FAR) | (posterior.outlier_score > 0.5)
    if data.counts @ is_far < _FEWEST_ROWS:
        return None
    return np.vstack([posterior.responsibilities * ~is_far, is_far])


def split_at_valley(state: State) -> tuple[Array, float] | None:
    """With a curve split in two parallel ones at a valley of its noise, and that valley's clarity.

    That is the same distribution, so only a convention can choose. Peaks count as curves if there
    is one curve, or if they are far apart and its own; peaks that all curves share are noise.
    """
    model, posterior = state.model, state.posterior
    if posterior.atom_shares is None or (model.count > 1 and Part.NOISES not in state.parts):
        return None
    for k, (shape, rows) in enumerate(zip(model.noises, posterior.mass.sum(axis=1), strict=True)):
        found = cuts(shape, model.family, rows)
        if found and found[0].clarity > (_EMPTY if model.count > 1 else 0):
            side = posterior.atom_shares[k, : len(shape.owners)][found[0].side[shape.owners]].sum(
                axis=0
            )
            membership = np.vstack(
                [posterior.responsibilities, posterior.responsibilities[k] * side]
            )
            membership[k] -= membership[-1]
            return np.maximum(membership, 0), found[0].clarity
    return None

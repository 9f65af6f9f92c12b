"""Stand-ins for missing cells. They serve the search alone: the last steps of EM use none."""

from dataclasses import replace

import numpy as np

from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.evidence import Moments
from unbraid.model.data import Data
from unbraid.model.joint import JointModel

_STEPS, _PATIENCE = 8, 2  # Of EM after an atom is dropped, and of drops that lose evidence.
_DONORS = 1000  # Rows among which a like one is sought; more would only cost time.
_NEAREST = 5  # A cell comes from one of so many rows, lest it copy the nearest every time.


def filled(data: Data) -> Data:
    """Each missing cell from a row that is like its own. Unlike a mean, this keeps the shapes."""
    if not (is_blank := np.isnan(data.y)).any():
        return data
    y, rng = data.y.copy(), np.random.default_rng(0)
    for c in np.flatnonzero(is_blank.any(axis=0)):
        rows, donors = np.flatnonzero(is_blank[:, c]), data.y[~is_blank[:, c]]
        if not len(donors):
            y[rows, c] = 0
            continue
        donors = donors[:: len(donors) // _DONORS + 1]
        (a, has_a), (b, has_b) = ((np.nan_to_num(v), 1.0 - np.isnan(v)) for v in (y[rows], donors))
        squares = np.hstack([a**2, -2 * a, has_a]) @ np.hstack([has_b, b, b**2]).T
        distances = (squares + 1e-3) / (has_a @ has_b.T + 1e-9)
        few = min(_NEAREST, len(donors))
        nearest = np.argpartition(distances, few - 1)[:, :few]
        y[rows, c] = donors[nearest[np.arange(len(rows)), rng.integers(few, size=len(rows))], c]
    return replace(data, y=y)


def pruned(state: State, fewest: int) -> State:
    """Without the light atoms that the cells which were seen do not need.

    A cell from a row of another group puts its row where there is none, and so makes such atoms.
    """
    best = state = state.climbed(_STEPS)
    while state.size > max(fewest, best.size - _PATIENCE):
        kept = np.delete(state.moments.sums, state.moments.rows.argmin(), axis=0)
        state = state.maximised(Moments(kept), state.stray_rows).climbed(_STEPS)
        best = max(best, state, key=lambda each: each.evidence)
    return best


def drawn(data: Data, model: JointModel) -> Data:
    """Each row's missing cells as the model would draw them, given its other cells."""
    if not np.isnan(data.y).any():
        return data
    rng, running = np.random.default_rng(0), model.posterior(data).probabilities.cumsum(axis=0)
    atoms = (running > rng.random(len(data)) * running[-1]).argmax(axis=0)
    return replace(data, y=model.atoms.completed(data, atoms, rng))

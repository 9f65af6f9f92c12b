"""Groups in several columns when labels or subjects say something of the rows' components."""

from collections.abc import Iterator

import numpy as np

from unbraid.arrays import Array, Indices, ranks
from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.starts import clusters
from unbraid.model.data import Data
from unbraid.options import MixtureOptions

_STEPS = 25  # Of EM, from each start.
_TRACE = 1e-6  # Of every row in every component, so that none starts empty.


def heeding(pooled: dict[int, State], data: Data, named: int, options: MixtureOptions) -> State:
    """`pooled` holds fits to the rows alone, by their K, the best first.

    The first `named` components are the labels'. With K left out, each other group that the
    valleys part is one more, unless it holds labelled rows.
    """
    labels = np.full(len(data), -1) if data.label is None else data.label
    labelled = (labels == np.arange(named)[:, None]) * 1.0  # (labels, n)
    starts = [_by_label(state, data, labelled) for state in pooled.values()]
    count = options.n_components or starts[0].model.count
    is_free = options.shape != "normal"
    fitting = [s for s in starts if s.model.count == count and (is_free or s.size == count)][:1]
    for pieces in _pieces(data, labelled, count):
        members = np.where(labels < 0, pieces, labels) == np.arange(count)[:, None]
        mass = (members + _TRACE) * data.counts
        fitting.append(starts[0].problem.start(mass, owners=np.arange(count)))
    return max((start.climbed(_STEPS) for start in fitting), key=lambda state: state.evidence)


def _by_label(state: State, data: Data, labelled: Array) -> State:
    """Each atom is shared out as its labelled rows are, or else as those of its group are."""
    owners = np.array(state.model.owners)
    votes = state.mass @ labelled.T  # (M, labels)
    of_groups = (owners[:, None] == owners) @ votes
    is_named = of_groups.sum(axis=1) >= np.minimum(state.mass.max(axis=1), 1) / 2
    votes += of_groups / (of_groups.sum(axis=1, keepdims=True) + 1)
    is_vote = (votes >= 0.1 * votes.sum(axis=1, keepdims=True)) & is_named[:, None]
    is_vote[votes.argmax(axis=0), np.arange(len(labelled))] = True
    atoms, names = np.nonzero(is_vote)
    shares = votes[atoms, names] / ((votes * is_vote).sum(axis=1)[atoms] + _TRACE)
    parts = state.mass[atoms] * (shares[:, None] * (1 - labelled.sum(axis=0)) + labelled[names])
    others = len(labelled) + ranks(owners[~is_named])
    mass = np.vstack([parts, state.mass[~is_named]]) + _TRACE * data.counts / len(data)
    return state.on(data).problem.start(mass, state.prior, state.stray_rows, np.r_[names, others])


def _pieces(data: Data, labelled: Array, count: int) -> Iterator[Indices]:
    """Components for the rows, by the labels' centres or by clusters of the subjects' means."""
    y = data.y
    if data.subject is not None:
        y = (data.by_subject(y.T) / np.bincount(data.subject)).T[data.subject]
    if not len(labelled):
        yield clusters(y, count)
        return
    centres = labelled @ y / (labelled.sum(axis=1, keepdims=True) + _TRACE)
    distances = np.vecdot(y, y)[:, None] - 2 * y @ centres.T + np.vecdot(centres, centres)
    pieces = distances.argmin(axis=1)
    if count > len(labelled):  # The rows furthest from all labels start the other components.
        far = np.argsort(distances.min(axis=1))[len(y) * len(labelled) // count :]
        pieces[far] = len(labelled) + clusters(y[far], count - len(labelled))
    yield pieces

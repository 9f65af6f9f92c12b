"""The starts for curves. Each is a membership (K, n)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array
from unbraid.fitting.em import begin, climb
from unbraid.fitting.starts.clusters import clusters
from unbraid.fitting.starts.surfaces import surfaces
from unbraid.fitting.starts.windows import linked_lines
from unbraid.fitting.state import Part, Problem, State
from unbraid.model.data import Data

_STRAYS = 0.005  # The background's density in the windows.
_TREND = 0.05  # Rows that step by less than this follow a common trend, which dwarfs the gaps.
_FAR = 3.0  # From the main stream, in standard deviations.
_LEVEL_SHARE = 4  # A level starts as the shortest stretch of y with one in so many far rows.
_APART = 8.0  # Two levels lie at least this many such stretches apart.
_OFF_STREAM = 0.2  # The share of the rows that the main stream may leave to the background.


def main_start(problem: Problem, count: int) -> Array:
    data, scale = problem.data, 1.0
    everyone = np.ones((1, len(data)))
    if count == 1:
        return everyone
    if not data.is_ordered:
        return heeding_labels(data, surfaces(problem, count)[0])
    if np.abs(np.diff(data.y)).mean() < _TREND:  # It would bend within a window.
        trend = begin(problem, everyone, Part.NONE).model
        scale = _FAR * trend.noise(0).sd
        data = replace(data, y=(data.y - trend.heights(data)[0]) / scale)
    return heeding_labels(data, linked_lines(data, count, problem.floor / scale, _STRAYS))


def piled(problem: Problem, count: int) -> Array | None:
    """Each pile of equal values, and the main start for the other rows, if K allows."""
    data = problem.data
    piles = np.abs(data.y - np.array(problem.piles)[:, None]) < problem.floor
    rest = ~piles.any(axis=0)
    if not 0 < len(piles) < count or rest.sum() < count:
        return None
    membership = np.vstack([np.zeros((count - len(piles), len(data))), piles])
    others = replace(problem, data=replace(data, label=None).select(rest))
    membership[: -len(piles), rest] = main_start(others, count - len(piles))
    return heeding_labels(data, membership)


def other_starts(problem: Problem, count: int) -> Iterator[Array]:
    data, stream = problem.data, _main_stream(problem)
    residuals = (data.y - stream.posterior.means[0]) / stream.posterior.sds[0]
    if data.is_ordered:
        starts = [_levels(data, residuals, count), *clusters(data, count)]
    else:
        starts = surfaces(problem, count, seed=1)
    if data.subject is not None:  # Subjects in the order of their residuals, and of their trends.
        trends = (
            [residuals, residuals * (data.x - 0.5)]
            if data.x is not None and data.is_ordered
            else [residuals]
        )
        starts += [
            layers(data, data.by_subject(data.draws * t)[data.subject], count) for t in trends
        ]
    yield from (heeding_labels(data, start) for start in starts)
    if data.label is not None:
        yield from_labels(data, count)


def from_labels(data: Data, count: int) -> Array:
    """The labelled rows alone; the components without labels share the other rows."""
    assert data.label is not None
    known = data.label == np.arange(count)[:, None]
    return np.where(known.any(axis=1)[:, None], known, data.label < 0).astype(np.float64)


def heeding_labels(data: Data, membership: Array) -> Array:
    """Put the components in the order that agrees best with the known labels, then apply them."""
    if data.label is None:
        return membership
    known = data.label == np.arange(len(membership))[:, None]
    order = linear_sum_assignment((known * data.counts) @ membership.T, maximize=True)[1]
    return np.asarray(np.where(data.label < 0, membership[order], known))


def layers(data: Data, heights: Array, count: int) -> Array:
    """Equal layers of the rows, in the order of their `heights`."""
    order = np.argsort(heights, kind="stable")
    counts = data.counts[order]
    layer = np.empty(len(order), dtype=np.intp)
    layer[order] = (np.cumsum(counts) - counts / 2) * count / counts.sum()
    return np.eye(count)[:, np.minimum(layer, count - 1)]


def _main_stream(problem: Problem) -> State:
    """One curve through most of the rows, which leaves the rest to the background."""
    bare = replace(problem, data=replace(problem.data, label=None, subject=None))
    state = begin(bare, main_start(bare, 1), problem.possible(1))
    return climb(replace(state, model=replace(state.model, stray_weight=_OFF_STREAM)), 3)


def _levels(data: Data, residuals: Array, count: int) -> Array:
    """The main stream, and the commonest levels of the rows far from it."""
    distances = np.abs(residuals)
    far = distances >= min(_FAR, np.sort(distances)[-min(3 * count, len(data))])
    membership = np.zeros((count, len(data)))
    membership[0] = ~far
    for level in membership[1:]:
        if len(y := np.sort(data.y[far])) > _LEVEL_SHARE:
            lengths = y[len(y) // _LEVEL_SHARE :] - y[: -(len(y) // _LEVEL_SHARE)]
            apart = np.abs(data.y - y[lengths.argmin()] - lengths.min() / 2)
            level[:] = far & (apart <= 1.5 * lengths.min())
            far &= apart > _APART * lengths.min()
    return membership

"""How many curves there are."""

from collections.abc import Callable
from itertools import combinations, pairwise

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.model import Problem, State
from unbraid.core.regression.parts import MARGIN, Allowed
from unbraid.core.regression.search import is_doubtful, mend, plain_search, sketch, wide_search
from unbraid.core.regression.starts import main_start
from unbraid.core.sample import ROWS_PER_COMPONENT
from unbraid.options import MAX_COMPONENTS

_CLEAR = 0.75  # The purity of a curve that is a group in its own right.


def choose_count(
    problem: Problem, allowed: Callable[[int], Allowed], least: int
) -> tuple[State, dict[int, float]]:
    """The best model, and the score of each K that was tried."""
    most = int(np.clip(problem.rows.size // (2 * ROWS_PER_COMPONENT), least, MAX_COMPONENTS))
    found: dict[int, State] = {}

    def plain(count: int, rival: float) -> State:
        if count == least:
            return plain_search(problem, count, allowed(count))
        state = sketch(problem, main_start(problem, count), allowed(count).least, rival)
        return mend(state) if state.score > rival - 10 else state

    def wide(count: int, rival: float) -> State:
        return wide_search(found.get(count) or plain(count, rival), allowed(count))

    def ascend(search: Callable[[int, float], State], first: int, patience: int) -> State:
        found[first] = best = search(first, -np.inf)
        for count in range(first + 1, most + 1):
            found[count] = search(count, best.score)
            best = found[count] if _worth(found[count]) > _worth(best) else best
            if count - best.model.count >= (patience if best.model.count == 1 else 1):
                break
        return best

    best = ascend(plain, least, 2)
    if is_doubtful(best, allowed(best.model.count)):
        best = ascend(wide, least, 2)
    scores = {count: _worth(state) for count, state in found.items()}
    while (membership := _split_peaks(best)) is not None and len(membership) <= most:
        count, sigma = len(membership), float(best.model.noise.sigmas.min())
        split = mend(sketch(problem, (membership, sigma), allowed(count).least))
        if is_doubtful(split, allowed(count)):
            split = wide_search(split, allowed(count))
        if purity(split).min() < _CLEAR:
            break
        scores[count], best = scores[best.model.count], split  # The same distribution.
    return best, scores


def _worth(state: State) -> float:
    """The score, less a charge for each curve; a larger one for curves that are hard to tell
    apart, since these mostly stand in for a skew or a tail that changes with x."""
    blur = np.maximum(_CLEAR - purity(state), 0) / _CLEAR
    return float(
        state.score - MARGIN * state.model.count - 0.01 * state.problem.rows.size * blur.sum()
    )


def purity(state: State) -> Array:
    """(K,) how sure each curve's rows are of it, on average: 0 at chance, 1 when certain."""
    at = state.at_rows
    totals = at.mass.sum(axis=1) + 1e-9
    if len(totals) == 1:
        return np.ones(1)
    own = (at.mass * at.membership / (at.membership.sum(axis=0) + 1e-12)).sum(axis=1) / totals
    chance = totals / totals.sum()
    return np.asarray((own - chance) / (1 - chance + 1e-9))


def supports_fewer(state: State, allowed: Allowed) -> bool:
    """Whether one curve fewer does as well. Only a doubtful curve is put to that test."""
    at, count = state.at_rows, state.model.count
    if count == 1 or (purity(state).min() > 0.45 and at.mass.sum(axis=1).min() > 15):
        return False
    shared = at.mass @ at.membership.T / (at.mass.sum(axis=1)[:, None] + 1)
    shared += 1 / (at.mass.sum(axis=1)[:, None] + 1)
    j, k = max(combinations(range(count), 2), key=lambda p: max(shared[p], shared[p[::-1]]))
    membership = at.membership.copy()
    membership[j] += membership[k]
    start = np.delete(membership, k, axis=0), float(state.model.noise.sds.mean())
    parts = allowed.within(state.model.parts)
    fewer = sketch(state.problem, start, parts)
    return fewer.score > state.score - MARGIN and _split_peaks(fewer) is None


def _split_peaks(state: State) -> Array | None:
    """Membership with parallel curves told apart, if the noise has peaks that stand for some.

    Parallel curves are the same distribution as one curve with peaked noise. Peaks count as curves
    when there is only one curve, or when they are far apart and not common to all curves.
    """
    model, at = state.model, state.at_rows
    if model.count > 1 and not model.parts.separate_noise:
        return None
    depth = 0.6 if model.count == 1 else 1e-3
    layers = []
    for k, density in enumerate(model.noise.densities):
        points = np.linspace(*density.quantile(np.array([0.01, 0.99])), 200)
        pdf = density.pdf(points)
        rims = np.minimum(np.maximum.accumulate(pdf), np.maximum.accumulate(pdf[::-1])[::-1])
        valleys = np.flatnonzero((pdf[1:-1] < pdf[:-2]) & (pdf[1:-1] <= pdf[2:])) + 1
        cuts = [-np.inf]
        for cut in points[valleys[pdf[valleys] < depth * rims[valleys]]]:
            sides = np.histogram(at.residuals[k], [cuts[-1], cut, np.inf], weights=at.mass[k])[0]
            if sides.min() >= max(2 * ROWS_PER_COMPONENT, 0.02 * at.mass[k].sum()):
                cuts.append(cut)
        between = pairwise([*cuts, np.inf])
        layers += [
            at.membership[k] * ((a <= at.residuals[k]) & (at.residuals[k] < b)) for a, b in between
        ]
    return np.array(layers) if len(layers) > model.count else None

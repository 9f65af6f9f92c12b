"""How many curves there are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.groups import serial_dependence
from unbraid.core.regression.likelihood.model import Problem, State
from unbraid.core.regression.likelihood.parts import MARGIN, Allowed, add_parts, preference
from unbraid.core.regression.likelihood.search import is_doubtful, mend, search, sketch, wide_search
from unbraid.core.regression.likelihood.starts import heeding_labels, main_start
from unbraid.core.sample import ROWS_PER_COMPONENT
from unbraid.options import MAX_COMPONENTS
from unbraid.results.diagnostics import Candidate

_DOUBTFUL = 0.6  # The purity below which a curve may be needless.
_CLEAR = 0.75  # The purity of a curve that is a group in its own right.


@dataclass(frozen=True)
class Choice:
    state: State
    scores: dict[int, float]  # For each K that was tried, relative to the chosen one.
    rival: int | None = None  # A larger K that does nearly as well.
    needless: tuple[int, int] | None = None  # Two curves that one would replace as well.

    @property
    def candidates(self) -> list[Candidate]:
        ranked = sorted(self.scores, key=lambda k: (-self.scores[k], k != self.state.model.count))
        return [Candidate(n_components=k, score=self.scores[k]) for k in ranked]


def with_count(
    problem: Problem, allowed: Callable[[int], Allowed], count: int, least: int
) -> Choice:
    """The best model with `count` curves, of which the labels name `least`."""
    state = search(problem, count, allowed(count))
    needless = _needless_pair(state, allowed(count - 1)) if count > least else None
    return Choice(state, {}, needless=needless)


def choose_count(problem: Problem, allowed: Callable[[int], Allowed], least: int) -> Choice:
    size = problem.rows.size
    most = int(np.clip(size // (2 * ROWS_PER_COMPONENT), least, MAX_COMPONENTS))
    found: dict[int, State] = {}

    def rough(count: int, rival: float = -np.inf) -> State:
        if count not in found:
            found[count] = sketch(problem, main_start(problem, count), allowed(count), rival)
        return found[count]

    def wide(count: int, rival: float = -np.inf) -> State:
        state = rough(count, rival)
        found[count] = wide_search(
            mend(state) if state.score > rival - 30 else state, allowed(count)
        )
        return found[count]

    def ascend(fit: Callable[[int, float], State]) -> State:
        best = fit(least, -np.inf)
        for count in range(least + 1, most + 1):
            state = fit(count, best.score)
            if _lead(state, best) > 0:
                best = state
            elif count > 2 or not is_doubtful(best, allowed(best.model.count)):
                break
        return best

    # Mending is dear, so only what might win gets it.
    best = ascend(rough)
    for count in (best.model.count, best.model.count - 1, best.model.count + 1):
        hope = 30 + 0.1 * size if count < best.model.count else 5
        if count in found and _lead(found[count], best) > -hope:
            found[count] = mend(found[count])
            best = reduce(lambda a, b: b if _lead(b, a) > 0 else a, found.values())
    if is_doubtful(best, allowed(best.model.count), spare=1):
        best = ascend(wide)
        found = {count: state for count, state in found.items() if count <= best.model.count + 1}
    scores = {count: _lead(state, best) for count, state in found.items()}
    split = _with_parallel_curves(best, allowed, most)
    if split is not best:
        return Choice(split, {**scores, split.model.count: 0.0})  # The same distribution.
    larger = found.get(count := best.model.count + 1)
    if count == 2:  # One curve with an odd noise may well be two that overlap.
        close = larger and not best.model.noise.is_gaussian and larger.score > best.score - 10
    else:
        close = larger and scores[count] > (-10 if larger.purity.min() > _CLEAR else -MARGIN)
    return Choice(best, scores, count if close else None)


def _with_parallel_curves(state: State, allowed: Callable[[int], Allowed], most: int) -> State:
    while (membership := _split_peaks(state)) is not None and len(membership) <= most:
        start = heeding_labels(state.problem.rows, (membership, state.model.noise.sigmas.min()))
        count = len(membership)
        split = mend(sketch(state.problem, start, allowed(count)))
        split = add_parts(split, allowed(count))
        if split.purity.min() < _CLEAR:
            break
        state = split
    return state


def _lead(state: State, other: State) -> float:
    echo = max(serial_dependence(state), serial_dependence(other))
    return preference(state, other) / echo - _charge(state) + _charge(other)


def _charge(state: State) -> float:
    """A charge for each curve, and a larger one for a pair that nowhere parts:
    such a pair mostly stands in for a skew or a tail that changes with x."""
    at, model, size = state.at_rows, state.model, state.problem.rows.size
    charge = (MARGIN + 0.005 * size) * model.count
    for j, k in combinations(range(model.count), 2):
        gaps = state.gaps(j, k)
        rows = at.mass[[j, k][int(model.weights[k] < model.weights[j])]] + 1e-12
        parting = np.quantile(gaps, 0.9, weights=rows, method="inverted_cdf")
        doubt = 1.0
        if at.offsets is not None or model.parts.varying_weights:  # Groups or x may part them.
            doubt = np.clip((0.9 - state.purity[[j, k]].min()) / 0.2, 0, 1)
        charge += doubt * (20 + 0.03 * size) * np.clip((2.5 - parting) / 1.5, 0, 1)
    return float(charge)


def _needless_pair(state: State, allowed: Allowed) -> tuple[int, int] | None:
    """Two curves that one would replace as well, if any. Only doubtful ones are put to the test."""
    at, count = state.at_rows, state.model.count
    totals = at.mass.sum(axis=1)
    shared = (at.mass @ at.membership.T + 1) / (totals[:, None] + 1)
    j, k = max(combinations(range(count), 2), key=lambda p: max(shared[p], shared[p[::-1]]))
    # With varying weights, two curves can also take turns in following one band.
    gap = np.average(state.gaps(j, k), weights=at.mass[j] * at.membership[k] + 1e-12)
    take_turns = state.model.parts.varying_weights and gap < 1
    if state.purity.min() > _DOUBTFUL and totals.min() > 15 and not take_turns:
        return None
    membership = at.membership.copy()
    membership[j] += membership[k]
    start = np.delete(membership, k, axis=0), float(state.model.noise.sds.mean())
    start = heeding_labels(state.problem.rows, start)
    fewer = sketch(state.problem, start, allowed.starting_with(state.model.parts), state.score)
    return (j, k) if fewer.score > state.score - MARGIN and _split_peaks(fewer) is None else None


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
        points = np.linspace(density.quantile(0.01), density.quantile(0.99), 200)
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

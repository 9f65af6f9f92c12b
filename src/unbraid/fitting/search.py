"""The search for K curves: the paper's plain model first, and a wider one only if that fails."""

from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.basis import moved, widened
from unbraid.fitting.binning import thinned
from unbraid.fitting.em import begin, climb, reshaped
from unbraid.fitting.moves import parts
from unbraid.fitting.moves.bridges import bridged
from unbraid.fitting.moves.reroutes import rerouted
from unbraid.fitting.moves.swaps import untangled
from unbraid.fitting.starts.curves import heeding_labels, main_start, other_starts, piled
from unbraid.fitting.state import Part, Problem, State, best
from unbraid.model.model import Posterior

_RACE_ROWS = 400  # Per curve.
_HOPE = 30.0  # The score that a model may yet gain by dropping parts and by swaps.
_SAME = 0.04  # Two divisions of the rows are the same if they differ in a smaller share.
# Signs that the plain model is wrong, or was badly started:
_FEW_ROWS = 150  # per curve, so that windows mislead and score tests miss much;
_MANY_STRAYS = 0.01  # as a share of the rows;
_MUDDLED, _CLEAR = 0.55, 0.85  # the purity of a curve, with many rows and with few.


def first_sketch(problem: Problem, count: int, rival: float = -np.inf) -> State:
    """From the main start, or with each pile of equal values as a curve."""
    state = sketch(problem, main_start(problem, count), rival)
    if Part.NOISES in problem.possible(count) and (start := piled(problem, count)) is not None:
        return best(state, sketch(problem, start, rival, Part.NOISES))
    return state


def sketch(
    problem: Problem, start: Array, rival: float = -np.inf, extra: Part = Part.NONE
) -> State:
    """From a start to noise of any shape; Gaussian noise first, which has fewer local optima."""
    possible = problem.possible(len(start))
    state = climb(begin(problem, start, (problem.required | extra) & possible), 2)
    state = widened(untangled(state, hopeful=False))
    return climb(reshaped(state), 2, rival)


def search(problem: Problem, count: int, sketched: State | None = None) -> State:
    plain = completed(sketched or first_sketch(problem, count))
    return wide_search(plain) if is_doubtful(plain) else plain


def completed(sketched: State) -> State:
    """With the parts that it wants, and mended. Each can stand in for the other."""
    state = parts.with_wanted_parts(sketched)
    if (better := mended(state)) is state:
        return state
    return parts.with_wanted_parts(parts.without_needless_parts(better))


def mended(state: State) -> State:
    """Bridges, reroutes and swaps, until none pays."""
    for _ in range(3 * state.count):
        trials = chain(bridged(state), rerouted(state) if state.problem.data.is_ordered else ())
        better = untangled(next((t for t in trials if t.score > state.score + 1), state))
        if better is state:
            break
        state = better
    return state


def is_doubtful(state: State, spare: int = 0) -> bool:
    """`spare` counts further curves that the rows may hold."""
    data = state.problem.data
    # Any division of subjects is a clear one, so it is their rows that must be.
    bare = (
        state.posterior
        if data.subject is None
        else state.model.posterior(replace(data, subject=None))
    )
    least = _CLEAR if data.size < _FEW_ROWS * state.count else _MUDDLED
    return bool(
        data.label is not None
        or (spare and data.subject is not None)  # Subjects may show a curve that rows do not.
        or state.parts & ~Part.NOISES
        or state.model.stray_weight > _MANY_STRAYS / (1 + 2 * spare)
        or data.size < spare * _FEW_ROWS * (state.count + spare)
        or purity(bare).min() < least
    )


def wide_search(plain: State) -> State:
    """The best of `plain` and of other starts, which at first have all parts."""
    leader = plain
    if plain.count == 1:
        return leader
    for trial in _finalists(leader):
        trial = climb(reshaped(untangled(climb(trial, 1), hopeful=False)), 3)
        if trial.evidence > leader.score - _HOPE:
            leader = best(leader, parts.without_needless_parts(trial))
    if leader is plain:
        return plain
    leader = parts.with_wanted_parts(mended(climb(leader, 4)))
    return best(leader, climb(reshaped(leader), 2))


def grown_from(parent: State, start: Array) -> State:
    """A model from a start that `parent` gave, with the parts that it turns out to need."""
    problem = parent.problem
    wanted = problem.possible(len(start)) if parent.parts else problem.required
    state = climb(begin(problem, heeding_labels(problem.data, start), wanted), 3)
    return parts.without_needless_parts(mended(climb(reshaped(state), 3)))


def purity(posterior: Posterior) -> Array:
    """(K,) how sure each component's rows are of it, on average: 0 at chance, 1 when certain."""
    rows = posterior.mass.sum(axis=1) + 1e-9
    doubt = 1 - (posterior.mass * posterior.probabilities).sum(axis=1) / rows
    return np.asarray(1 - doubt / (1 - rows / rows.sum() + 1e-3))


def _finalists(leader: State) -> list[State]:
    """The best few of other starts, raced on a sample with all parts on and Gaussian noise."""
    problem, count = leader.problem, leader.count
    small = replace(problem, data=thinned(problem.data, _RACE_ROWS * count))
    held = moved(leader, small).posterior.responsibilities
    starts = [held, *other_starts(small, count)]
    trials = [climb(begin(small, start, problem.possible(count)), 3) for start in starts]
    found: list[State] = trials[:1]
    # The score holds it against a trial that it has all parts, which it may yet drop.
    for measure in (attrgetter("score"), attrgetter("evidence")):
        hopeful = (t for t in trials if measure(t) > measure(trials[0]) - _HOPE)
        new = (t for t in sorted(hopeful, key=measure, reverse=True) if _is_new(t, found))
        found += islice(new, 1)
    return [moved(trial, problem) for trial in found[1:]]


def _is_new(trial: State, others: list[State]) -> bool:
    """Whether it divides the rows in another way than each of the others."""
    shares = trial.posterior.responsibilities[:, None]
    distances = (np.abs(shares - other.posterior.responsibilities).mean(axis=2) for other in others)
    return all(apart.min(axis=1).sum() > _SAME for apart in distances)

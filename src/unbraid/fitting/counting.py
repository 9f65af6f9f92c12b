"""The search over the number of curves."""

from dataclasses import replace
from functools import cache

import numpy as np

from unbraid.fitting.choice import RIVAL, Candidate, Candidates
from unbraid.fitting.moves import counts
from unbraid.fitting.sample import ROWS_PER_COMPONENT
from unbraid.fitting.search import (
    completed,
    first_sketch,
    grown_from,
    is_doubtful,
    sketch,
    wide_search,
)
from unbraid.fitting.starts.curves import heeding_labels
from unbraid.fitting.state import Part, Problem, State
from unbraid.options import MAX_COMPONENTS

_HOPE, _HOPE_PER_ROW = 30.0, 0.1  # What mending may gain for a model with fewer curves.


def ascent(problem: Problem, least: int, sketches: dict[int, State]) -> Candidates:
    """Models with ever more curves: sketches first, and full searches if those leave doubts."""
    size = problem.data.size
    most = int(np.clip(size // (2 * ROWS_PER_COMPONENT), least, MAX_COMPONENTS))
    found = Candidates()

    def sketched(count: int, rival: float = -np.inf) -> State:
        if count not in sketches:
            sketches[count] = first_sketch(problem, count, rival)
        return sketches[count]

    @cache
    def plain(count: int) -> State:
        return completed(sketched(count))

    for count in range(least, most + 1):
        rival = found.chosen.score if found.tried else -np.inf
        state = found.add(sketched(count, rival)).state
        if count > least and sketches[count - 1].score > state.score - _HOPE - _HOPE_PER_ROW * size:
            found.add(plain(count - 1))  # The further curve may only stand in for a missing part.
        chosen = found.chosen.state
        if count > chosen.count + bool(chosen.parts):
            break
    if state.score > found.chosen.score - RIVAL:
        found.add(plain(count))
    # A part may stand in for a missing curve, or a curve for one peak of a noise.
    state = found.chosen.state
    if not (is_doubtful(state, spare=1) or (state.parts and state.count > 2)):
        return found
    previous = None
    for count in range(least, most + 1):
        fitted = found.add(wide_search(plain(count)))
        gains = previous is None or fitted.score > previous.score
        if count > found.chosen.state.count + gains:
            break
        previous = fitted
    return found


def with_parallel_curves(state: State, scores: dict[int, float]) -> tuple[State, dict[int, float]]:
    """With each peak of a noise that counts as a curve made into one."""
    while state.count < MAX_COMPONENTS and (split := counts.split_at_valley(state)):
        finer = Candidate.of(grown_from(state, split[0]))
        if finer.unparted:
            break
        scores = {k: score - split[1] for k, score in scores.items()} | {finer.state.count: 0.0}
        state = finer.state
    return state, scores


def supported_count(given: Candidate, least: int) -> int | None:
    """One curve fewer, if two that nothing parts can be replaced by one."""
    state = given.state
    if not given.unparted or state.count <= least:
        return None
    problem = replace(state.problem, required=state.parts & ~Part.NOISES | state.problem.required)
    fewer = sketch(problem, heeding_labels(problem.data, counts.merged(state, given.unparted[0])))
    return state.count - 1 if fewer.score > state.score - RIVAL else None

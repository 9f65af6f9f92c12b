"""The search for K curves: the paper's plain model first, and a wider one only if that fails."""

from dataclasses import replace

import numpy as np

from unbraid.core.regression.likelihood.climb import begin, climb, reshape
from unbraid.core.regression.likelihood.detours import detours, without_spikes
from unbraid.core.regression.likelihood.model import Parts, Problem, State
from unbraid.core.regression.likelihood.parts import (
    Allowed,
    add_parts,
    drop_parts,
    noise_test,
    preference,
    preferred,
    signals,
    switched,
)
from unbraid.core.regression.likelihood.race import FEW_ROWS, HOPE, challengers
from unbraid.core.regression.likelihood.smooth import Smooth
from unbraid.core.regression.likelihood.starts import Start, main_start
from unbraid.core.regression.likelihood.swaps import merit, untangle

_LARGEST_BASIS = 160
_UNLIKE = 0.04  # The gain per row at which noise differs beyond doubt, before it has a shape.


def sketch(problem: Problem, start: Start, allowed: Allowed, rival: float = -np.inf) -> State:
    """From a start to noise of any shape; Gaussian noise first, which has fewer local optima."""
    state = widened(untangle(climb(begin(problem, *start, allowed.least), 2), least=0), wary=True)
    if allowed.may_add(state, "separate_noise") and noise_test(state) > _UNLIKE * problem.rows.size:
        return switched(state, "separate_noise", on=True)
    return climb(reshape(state), 2, rival=rival)


def mend(state: State) -> State:
    """Swaps and detours, until none pays."""
    for _ in range(3 * state.model.count):
        state = untangle(state)
        better = next((other for other in detours(state) if merit(other) > merit(state) + 3), None)
        if better is None:
            break
        state = climb(better, 2)
    return state


def search(problem: Problem, count: int, allowed: Allowed) -> State:
    plain = mend(sketch(problem, main_start(problem, count), allowed))
    return wide_search(plain, allowed) if is_doubtful(plain, allowed) else plain


def is_doubtful(state: State, allowed: Allowed, spare: int = 0) -> bool:
    """Whether the plain model leaves signs that it is wrong, or that it was badly started.

    `spare` counts further curves that the rows may hold.
    """
    rows, model = state.problem.rows, state.model
    known = rows.label is not None or rows.group is not None
    is_clear = model.noise.is_gaussian and state.purity.min() > 0.85
    is_small = rows.size < FEW_ROWS * (model.count + spare)
    return bool(
        known
        or model.parts != Parts()
        or (is_small and (spare or not is_clear))
        or model.stray_weight > max(0.004 if spare else 0.015, 5 / rows.size)
        or state.purity.min() < 0.35
        or (model.count > 1 and without_spikes(state))
        or signals(state, allowed)
    )


def wide_search(plain: State, allowed: Allowed) -> State:
    """The best of `plain` with the parts that it calls for, and of other starts with all parts."""
    best = add_parts(drop_parts(plain, allowed), allowed)
    if plain.model.count == 1:
        return best
    best = best if best is plain else untangle(best, least=0)
    for trial in challengers(best, allowed):
        trial = climb(reshape(untangle(climb(trial, 1), least=0)), 3)
        if max(preference(trial, best), trial.score - best.score) > -HOPE:
            best = preferred(best, drop_parts(trial, allowed))
    if best is plain:
        return best
    best = climb(best, 4)
    if (mended := preferred(best, mend(best))) is not best:
        best = drop_parts(mended, allowed)
    best = add_parts(best, allowed)
    return preferred(best, climb(reshape(best), 2))


def widened(state: State, wary: bool = False) -> State:
    """`state` on a basis large enough that its smoothness, not its size, limits the curves.

    With `wary`, a spike is taken for a mistake of the search, which needs no room.
    """
    while (size := state.problem.size) < _LARGEST_BASIS:
        if state.model.curves.freedom.max() < 0.7 * size or (wary and without_spikes(state)):
            break
        larger = replace(state.problem, size=min(int(1.6 * size), _LARGEST_BASIS))
        trial = climb(moved(state, larger), 2)
        if trial.score < state.score + 1:
            break
        state = trial
    return state


def moved(state: State, problem: Problem) -> State:
    """The same model on other rows or another basis."""
    model, sites = state.model, problem.fine.basis.sites
    coefficients = model.curves.coefficients
    if problem.size != state.problem.size:
        heights = coefficients @ state.problem.fine.basis.at(sites)
        coefficients = heights @ np.linalg.inv(problem.fine.basis.at(sites))
    curves = replace(Smooth.flat(problem.curve_root, model.weights), coefficients=coefficients)
    return State(problem, replace(model, curves=curves))

"""The search for K curves: the paper's plain model first, and a wider one only if that fails."""

from dataclasses import replace
from functools import cmp_to_key

import numpy as np

from unbraid.core.regression.climb import begin, climb, reshape
from unbraid.core.regression.detours import detours
from unbraid.core.regression.model import Parts, Problem, State
from unbraid.core.regression.parts import Allowed, add_parts, drop_parts, noise_test, preference, signals, switched
from unbraid.core.regression.smooth import Smooth
from unbraid.core.regression.splines import Design
from unbraid.core.regression.starts import Start, main_start, other_starts
from unbraid.core.regression.swaps import merit, refit, untangle

_LARGEST_BASIS = 160
_RACE_ROWS = 400  # Per curve.
_HOPE = 30.0  # The score that a model may yet gain by dropping parts and mending.
_UNLIKE = 0.04  # The gain per row at which noise differs beyond doubt, before it has a shape.
_FEW_ROWS = 150  # Per curve: so few that windows mislead and score tests miss much.


def sketch(problem: Problem, start: Start, allowed: Allowed, rival: float = -np.inf) -> State:
    """From a start to noise of any shape; Gaussian noise first, which has fewer local optima."""
    state = untangle(climb(begin(problem, *start, allowed.least), 2), patience=1)
    if allowed.may_add(state, "separate_noise") and noise_test(state) > _UNLIKE * problem.rows.size:
        return switched(state, "separate_noise", on=True)
    return climb(reshape(state), 2, rival=rival)


def mend(state: State) -> State:
    """Swaps and detours, until none pays."""
    for _ in range(3 * state.model.count):
        state = untangle(state)
        better = next((other for other in detours(state) if merit(other) > merit(state) + 1), None)
        if better is None:
            break
        state = climb(better, 2)
    return state


def plain_search(problem: Problem, count: int, allowed: Allowed) -> State:
    return mend(widened(sketch(problem, main_start(problem, count), allowed)))


def is_doubtful(state: State, allowed: Allowed, spare: int = 0) -> bool:
    """Whether the plain model leaves signs that it is wrong, or that it was badly started.

    `spare` counts further curves that the rows may hold.
    """
    rows, model = state.problem.rows, state.model
    known = rows.label is not None or rows.group is not None
    if known or rows.size < _FEW_ROWS * (model.count + spare) or model.parts != Parts():
        return True
    return model.stray_weight > 0.02 or bool(signals(state, allowed))


def wide_search(plain: State, allowed: Allowed) -> State:
    """The best of `plain` with the parts that it calls for, and of other starts with all parts."""
    best = add_parts(drop_parts(plain, allowed), allowed)
    if plain.model.count == 1:
        return best
    best = best if best is plain else mend(best)
    known = best
    for trial in _challengers(best, allowed):
        trial = climb(reshape(untangle(trial, patience=1)), 3, rival=best.score - 150)
        if preference(trial, best) > -_HOPE:
            trial = drop_parts(trial, allowed)
            best = trial if preference(trial, best) > 0 else best
    if best is not known:
        best = add_parts(drop_parts(mend(climb(best, 4)), allowed), allowed)
    import os
    return _trimmed(best) if os.environ.get('TRIM') and best.model.parts == Parts(True, True, True) else best


def _trimmed(state: State) -> State:
    """End a curve where it runs on within a heavier one's rows, only to patch that one's noise."""
    for k in np.argsort(state.model.weights)[:-1]:
        at = state.at_rows
        shared = np.cumsum(at.mass[k] * (0.75 - at.membership[k]))
        rows = np.arange(len(shared))
        for stretch in (rows <= shared.argmax(), rows > shared.argmin()):
            if 20 < at.mass[k, stretch].sum() < at.mass[k].sum() - 20:
                membership = at.membership + 1e-9
                membership[k, stretch] = 0
                membership *= at.membership.sum(axis=0) / membership.sum(axis=0)
                trial = climb(reshape(refit(state, membership)), 3)
                if preference(trial, state) > 0:
                    state = trial
                    break
    return state


def _challengers(best: State, allowed: Allowed) -> list[State]:
    """Race other starts against `best`'s division of the rows, with Gaussian noise on a sample."""
    problem, count = best.problem, best.model.count
    small = replace(problem, rows=problem.rows.thinned(_RACE_ROWS * count))
    own = State(small, best.model).at_rows.membership, float(best.sds.mean())
    holder = climb(begin(small, *own, allowed.most), 2)
    starts = other_starts(small, count, allowed.most)
    trials = [climb(begin(small, *start, allowed.most), 2) for start in starts]
    for kept, hope in ((3, 0.15 * small.rows.size + _HOPE), (2, 5)):
        trials = [t for t in trials if not _alike(t, holder) and preference(t, holder) > -hope]
        if trials := _leaders(trials, kept):
            holder, *trials = (climb(state, 2) for state in (holder, *trials))
    if problem.rows.size < _FEW_ROWS * count and not _alike(holder, best):
        trials.append(holder)
    return [State(problem, trial.model) for trial in trials]


def _leaders(states: list[State], most: int) -> list[State]:
    """The best few that divide the rows differently."""
    leaders: list[State] = []
    for state in sorted(states, key=cmp_to_key(preference), reverse=True):
        if len(leaders) < most and not any(_alike(state, leader) for leader in leaders):
            leaders.append(state)
    return leaders


def _alike(first: State, second: State) -> bool:
    apart = np.abs(first.at_rows.membership[:, None] - second.at_rows.membership).mean(axis=2)
    return bool(apart.min(axis=1).sum() < 0.06)


def widened(state: State) -> State:
    """`state` on a basis large enough that its smoothness, not its size, limits the curves."""
    while (size := state.problem.size) < _LARGEST_BASIS:
        if state.model.curves.freedom.max() < 0.7 * size:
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
        heights = Design(state.problem.fine.basis, sites).evaluate(coefficients)
        coefficients = np.linalg.solve(
            Design(problem.fine.basis, sites).matrix.toarray(), heights.T
        ).T
    curves = replace(Smooth.flat(problem.curve_root, model.weights), coefficients=coefficients)
    return State(problem, replace(model, curves=curves))

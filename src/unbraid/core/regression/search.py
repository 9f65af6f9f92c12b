"""The search for K curves: the paper's plain model first, and a wider one only if that fails."""

from dataclasses import replace

import numpy as np

from unbraid.core.regression.climb import begin, climb, reshape
from unbraid.core.regression.detours import detours
from unbraid.core.regression.model import Parts, Problem, State
from unbraid.core.regression.parts import Allowed, add_parts, drop_parts, preference, signals
from unbraid.core.regression.smooth import Smooth
from unbraid.core.regression.splines import Design
from unbraid.core.regression.starts import Start, main_start, other_starts
from unbraid.core.regression.swaps import merit, untangle

_LARGEST_BASIS = 160
_FEW_ROWS = 150  # Per curve: so few that windows mislead and score tests miss much.


def sketch(problem: Problem, start: Start, parts: Parts, rival: float = -np.inf) -> State:
    """From a start to noise of any shape; Gaussian noise first, which has fewer local optima."""
    state = climb(begin(problem, *start, parts), 2)
    return climb(reshape(untangle(state, patience=1)), 2, rival=rival)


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
    return mend(widened(sketch(problem, main_start(problem, count), allowed.least)))


def is_doubtful(state: State, allowed: Allowed) -> bool:
    """Whether the plain model leaves signs that it is wrong, or that it was badly started."""
    rows, model = state.problem.rows, state.model
    known = rows.label is not None or rows.group is not None
    if known or rows.size < _FEW_ROWS * model.count or model.parts != Parts():
        return True
    return model.stray_weight > 0.02 or bool(signals(state, allowed))


def wide_search(plain: State, allowed: Allowed) -> State:
    """The best of `plain` with the parts that it calls for, and of other starts with all parts."""
    problem, count = plain.problem, plain.model.count
    best = add_parts(plain, allowed)
    if count == 1:
        return best
    best = best if best is plain else mend(best)
    starts = list(other_starts(problem, count))
    trials = [climb(begin(problem, *start, allowed.most), 2) for start in starts]
    if allowed.most != allowed.least and problem.rows.size < _FEW_ROWS * count:
        trials += [climb(begin(problem, *start, allowed.least), 2) for start in starts]
    for kept in (4, 2):
        trials = [climb(trial, 3) for trial in _leaders(trials, kept)]
    trials = [climb(reshape(untangle(trial, patience=1)), 3) for trial in trials]
    for trial in _leaders(trials, 2):
        if trial.score > best.score - 60:
            trial = drop_parts(trial, allowed)
            best = trial if preference(trial, best) > 0 else best
    if best is plain:
        return plain
    return drop_parts(add_parts(mend(climb(best, 4)), allowed), allowed)


def _leaders(states: list[State], most: int) -> list[State]:
    """The best few that divide the rows differently."""
    leaders: list[State] = []
    for state in sorted(states, key=lambda state: -state.score):
        if len(leaders) < most and not any(_alike(state, leader) for leader in leaders):
            leaders.append(state)
    return leaders


def _alike(first: State, second: State) -> bool:
    apart = np.abs(first.at_rows.membership[:, None] - second.at_rows.membership).mean(axis=2)
    return first.model.parts == second.model.parts and apart.min(axis=1).sum() < 0.04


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

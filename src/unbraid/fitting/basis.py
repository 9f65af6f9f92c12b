"""Carrying a model over to other rows, or to splines with more knots."""

from dataclasses import replace

import numpy as np

from unbraid.fitting.em import climb
from unbraid.fitting.state import Problem, State
from unbraid.model.terms import Spline, Term, blocks

_LARGEST_BASIS = 160  # A step's cost grows with its cube.
_FULL, _GROWTH = 0.7, 1.6  # A basis grows by this factor once a curve uses this share of it.


def widened(state: State) -> State:
    """`state` on a basis large enough that its smoothness, not its size, limits the curves."""
    while _is_full(state) and (size := state.problem.curve_terms[-1].size) < _LARGEST_BASIS:
        trial = climb(with_knots(state, min(int(_GROWTH * size), _LARGEST_BASIS)), 2)
        if trial.score <= state.score:
            break
        state = trial
    return state


def with_knots(state: State, size: int) -> State:
    """With at least `size` knots for each spline that is in use."""
    curves = state.model.curves
    assert curves is not None

    def finer(term: Term, block: slice) -> Term:
        if (
            not isinstance(term, Spline)
            or term.size >= size
            or not curves.coefficients[:, block].any()
        ):
            return term
        knots = term.knots[3:-3]
        points = np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(knots)), knots)
        return Spline.on(points, term.column)

    terms = tuple(map(finer, curves.terms, blocks(curves.terms)))
    return (
        state if terms == curves.terms else moved(state, replace(state.problem, curve_terms=terms))
    )


def moved(state: State, problem: Problem) -> State:
    """The same model on other rows or another basis."""
    curves = state.model.curves
    if curves is None or curves.terms == problem.curve_terms:
        return replace(state, problem=problem)
    solutions = {name: s for name, s in state.solutions.items() if name != "curves"}
    model = replace(state.model, curves=curves.on(problem.curve_terms))
    return replace(state, problem=problem, model=model, solutions=solutions)


def _is_full(state: State) -> bool:
    """Whether a curve along one x uses most of its basis, as it does to make a jump."""
    size = state.problem.curve_terms[-1].size
    return (
        state.problem.data.is_ordered and state.solutions["curves"].freedom.max() > _FULL * size > 1
    )

"""Switching optional parts on and off. Score tests say which are worth a refit."""

from dataclasses import replace

import numpy as np
from numpy.polynomial.legendre import legvander

from unbraid.fitting.em import begin, climb, reshaped, with_parts
from unbraid.fitting.moves.swaps import untangled
from unbraid.fitting.scoring import spread_quadratic, weight_quadratic
from unbraid.fitting.solve import Prior, Quadratic, solve
from unbraid.fitting.state import PART_ODDS, Part, State, best
from unbraid.model.terms import Predictor

_ROUNDS = 4  # Of EM, before a trial is judged.
_HOPE = 2 * PART_ODDS  # The evidence that a trial may lose and yet score higher.
_MOMENTS = 6  # Of the ranks, in Neyman's test.
_STEPS_PER_SD = 50  # In which residuals are ranked.
_DETAIL = 1e-4  # A gain for each row that only millions of rows detect, and that changes nothing.


def signals(state: State) -> list[Part]:
    """The parts that are off but look as if they would pay, strongest first."""
    tests = {Part.NOISES: _noise_test, Part.WEIGHTS: _weight_test, Part.SPREAD: _spread_test}
    off = state.problem.possible(state.count) & ~state.parts
    # Varying weights may gain more once swaps have followed them, so they need only break even.
    gains = {part: tests[part](state) - PART_ODDS * (part is not Part.WEIGHTS) for part in off}
    least = _DETAIL * state.problem.data.size
    return sorted((part for part in gains if gains[part] > least), key=lambda part: -gains[part])


def with_wanted_parts(state: State) -> State:
    tried = Part.NONE
    while wanted := [part for part in signals(state) if part not in tried]:
        tried |= wanted[0]
        state = best(state, _switched(state, wanted[0]))
    return state


def without_needless_parts(state: State) -> State:
    for part in (Part.SPREAD, Part.NOISES, Part.WEIGHTS):
        if part in state.parts & ~state.problem.required:
            state = best(_switched(state, part), state)
    return state


def _switched(state: State, part: Part) -> State:
    parts = state.parts ^ part
    if part is Part.WEIGHTS:  # They decide which piece of a curve continues which.
        return untangled(climb(with_parts(state, parts), _ROUNDS, rival=state.evidence - _HOPE))
    # A shaped noise has adapted to the old model, so it starts again as a Gaussian.
    trial = reshaped(climb(begin(state.problem, state.posterior.responsibilities, parts), 2))
    return climb(trial, _ROUNDS, rival=state.evidence - _HOPE)


def _noise_test(state: State) -> float:
    """Neyman's smooth test that each curve's residuals have the same ranks among all residuals.

    Counts' residuals differ with their means, so for them it is Rao's test of equal dispersion.
    """
    posterior = state.posterior
    if posterior.data.events is not None:
        pulls = posterior.mass * posterior.spread_score
        squares = (pulls * posterior.spread_score).sum(axis=1) + 1e-300
        return float(
            np.sum(np.maximum(pulls.sum(axis=1), 0) ** 2 / squares / 2) - (state.count - 1)
        )
    residuals = (posterior.data.y - posterior.centres) / posterior.spread
    steps = _STEPS_PER_SD * np.arcsinh(residuals / state.model.noise_moments[1])
    cells = (steps - steps.min()).astype(np.intp)
    table = np.array(
        [np.bincount(*own, cells.max() + 1) for own in zip(cells, posterior.mass, strict=True)]
    )
    totals = table.sum(axis=0)
    polynomials = legvander((2 * np.cumsum(totals) - totals) / totals.sum() - 1, _MOMENTS)[:, 1:]
    sums = table @ polynomials * np.sqrt(2 * np.arange(1, _MOMENTS + 1) + 1)
    squares = (sums**2 / (table.sum(axis=1)[:, None] + 1)).sum(axis=0)
    # The first moment is the curve's own affair. Each further one is charged as by AIC.
    return float(np.cumsum(squares[1:] / 2 - (state.count - 1)).max())


def _weight_test(state: State) -> float:
    logs, posterior = with_parts(state, Part.WEIGHTS).model.log_weights, state.posterior
    assert logs is not None
    shares = posterior.responsibilities
    return _gain(logs, weight_quadratic(posterior.data, shares, posterior.weights, logs))


def _spread_test(state: State) -> float:
    logs = with_parts(state, state.parts | Part.SPREAD).model.log_spread
    assert logs is not None
    return _gain(logs, spread_quadratic(state.posterior, logs))


def _gain(logs: Predictor, quadratic: Quadratic) -> float:
    """The evidence for functions of x over that for their levels alone."""
    prior = Prior.fixed(logs.terms, len(logs.coefficients))
    levels = replace(prior, root=prior.root[:, :, :1])
    gains = solve(quadratic, Prior.chosen(logs.terms, quadratic, (2,))).evidence
    return float(np.sum(gains - solve(quadratic, levels).evidence))

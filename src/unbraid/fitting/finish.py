"""The last steps: the prior that suits each curve, and a climb to the mode."""

from dataclasses import replace

import numpy as np

from unbraid.fitting.em import climb, solved
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.scoring import curve_quadratic
from unbraid.fitting.solve import solve
from unbraid.fitting.state import State
from unbraid.model.data import Data
from unbraid.model.model import Model

_ORDERS = (2, 3, 4)  # The derivatives that a curve's prior may penalise.
_TOLERANCE = 0.1  # A step worth less moves no estimate by half its standard error.
_MOST_ROUNDS, _REFIT_ROUNDS = 30, 3  # A refit starts near its mode, and needs few.
_MISLED = 25.0  # A fall in the score which shows that the new priors rest on a poor quadratic.
_SLIP = 5.0  # A fall in the score that binning the residuals does not explain.


def finished(state: State) -> Estimate:
    found = settled(with_best_priors(state))
    return estimate_of(*(found if found[0].score > state.score - _MISLED else settled(state)))


def estimate_of(state: State, rounds: int, residual: float) -> Estimate:
    def refit(rows: Data) -> Model:
        resampled = replace(state.problem, data=rows, tick=lambda: None)
        return climb(replace(state, problem=resampled), _REFIT_ROUNDS, orders=()).model

    return Estimate(state, refit, rounds, residual)


def settled(state: State) -> tuple[State, int, float]:
    """The state at the mode, the rounds that it took, and how far the last one moved."""
    rounds, residual, highest = 0, np.inf, -np.inf
    while residual > _TOLERANCE and rounds < _MOST_ROUNDS:
        after = climb(state, 1, orders=())
        rounds, residual = rounds + 1, movement(state, after)
        # EM raises the likelihood, which is not all that counts. Under a tilt the score may fall.
        if after.score < highest - _SLIP and not state.problem.tilt:
            break
        state, highest = after, max(highest, after.score)
    return state, rounds, residual


def with_best_priors(state: State) -> State:
    """Each curve's prior by its evidence, now among all orders, and with shared effects."""
    if (curves := state.model.curves) is None:
        return state
    own, sharing = state.solutions["curves"], state.problem.sharing if state.count > 1 else None
    quadratic = curve_quadratic(state.posterior, curves).tilted(state.problem.tilt.get("curves", 0))
    prior = own.prior.tuned(quadratic, _ORDERS, True, sharing)
    return solved(state, {"curves": solve(quadratic, prior.with_loose_corners())})


def movement(before: State, after: State) -> float:
    """Half the squared length of a step in the means and weights, in units of their errors."""
    posterior, weights = after.posterior, after.model.weights
    steps = (posterior.means - before.posterior.means) / posterior.sds
    shifts = posterior.data.draws.sum() * np.sum((weights - before.model.weights) ** 2 / weights)
    return float(np.vdot(posterior.mass, steps**2) + shifts) / 2

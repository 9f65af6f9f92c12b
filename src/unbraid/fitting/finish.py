"""The last steps: the prior that suits each curve, and a climb to the mode."""

from dataclasses import replace

import numpy as np

from unbraid.fitting.em import climb, reshaped
from unbraid.fitting.information import Information
from unbraid.fitting.state import State

_ORDERS = (2, 3, 4)
_TOLERANCE = 0.1
_MOST_ROUNDS = 30
_MISLED = 25.0  # A fall in the score which shows that the new priors rest on a poor quadratic.
_SLIP = 5.0  # A fall in the score that binning the residuals does not explain.


def finished(state: State) -> tuple[State, int, float]:
    """The state at the mode, the rounds that it took, and how far the last one moved."""
    if state.model.curves is not None:
        found = settled(with_best_priors(reshaped(state)))
        if found[0].score > state.score - _MISLED:
            return found
    return settled(state)


def settled(state: State) -> tuple[State, int, float]:
    """The same, with the pieces that its noises have, and its curves' priors."""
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
    """Each curve's prior by its evidence, now with the labels unknown."""
    if (own := state.solutions.get("curves")) is None:
        return state
    sharing = state.problem.sharing if state.count > 1 else None
    prior = own.prior.tuned(Information.of(state).of_each_curve(), _ORDERS, True, sharing)
    prior = prior.with_loose_corners()
    return replace(state, solutions=state.solutions | {"curves": replace(own, prior=prior)})


def movement(before: State, after: State) -> float:
    """Half the squared length of a step in the means and weights, in units of their errors."""
    posterior, weights = after.posterior, after.model.weights
    steps = (posterior.means - before.posterior.means) / posterior.sds
    shifts = posterior.data.draws.sum() * np.sum((weights - before.model.weights) ** 2 / weights)
    return float(np.vdot(posterior.mass, steps**2) + shifts) / 2

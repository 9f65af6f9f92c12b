"""Fisher scoring: the quadratic in each of the model's functions of x."""

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.groups import (
    common_offsets,
)
from unbraid.core.regression.likelihood.model import Model, Problem, State
from unbraid.core.regression.likelihood.smooth import Quadratic
from unbraid.core.regression.splines import Design


def curve_terms(state: State) -> tuple[Array, Array]:
    """Each row's information about each curve, and its score, both (K, n)."""
    at, noise = state.at_rows, state.model.noise
    pull, information = at.mass * at.score, at.mass * at.precision
    if not noise.is_gaussian:
        # EM's weights are safe but too large: scale them to Fisher's information.
        sums = np.array([np.einsum("kn,kn->k", pull, at.score), information.sum(axis=1) + 1e-12])
        sums = sums if len(noise.atoms) > 1 else sums.sum(axis=1, keepdims=True)
        information *= np.clip(sums[0] / sums[1], 0.2, 1)[:, None]
    pull += information * common_offsets(state)
    if state.model.log_spread is None:
        return information, pull
    return information / at.spread**2, pull / at.spread


def curve_quadratic(state: State) -> Quadratic:
    return _quadratic(state.problem.fine, state.model.curves.coefficients, *curve_terms(state))


def weight_quadratic(problem: Problem, model: Model, membership: Array) -> Quadratic:
    """The multinomial in its Poisson form, which treats the K functions alike."""
    assert model.log_weights is not None
    votes = membership * problem.rows.votes
    expected = model.local_weights(problem.coarse) * votes.sum(axis=0)
    information = np.maximum(expected, votes / 4)  # No row asks for a step of more than 4.
    coefficients = model.log_weights.coefficients
    centred = coefficients - coefficients.mean(axis=0)
    return _quadratic(problem.coarse, centred, information, votes - expected)


def spread_quadratic(state: State) -> Quadratic:
    at, model, mass = state.at_rows, state.model, state.at_rows.mass
    assert model.log_spread is not None
    score = at.score * at.residuals - 1
    pull = mass * score
    # A spread at its floor, as on a point mass, is pulled no lower.
    pull = np.where(at.spread * model.noise.finest[:, None] > 1.001 * state.problem.floor, pull, 0)
    squares = mass * score * score
    if len(model.noise.atoms) == 1:
        pull, squares, mass = (term.sum(axis=0, keepdims=True) for term in (pull, squares, mass))
    per_row = np.maximum(squares.sum(axis=1) / (mass.sum(axis=1) + 1e-9), 1.5)
    information = mass * per_row[:, None]
    return _quadratic(state.problem.coarse, model.log_spread.coefficients, information, pull)


def _quadratic(design: Design, coefficients: Array, information: Array, pull: Array) -> Quadratic:
    gram = design.gram(information)
    return Quadratic(gram, design.project(pull) + (gram @ coefficients[:, :, None])[:, :, 0])

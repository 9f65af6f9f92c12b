"""The last steps: the kind of smoothness that suits each curve, and a climb to the optimum."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.climb import climb, reshape
from unbraid.core.regression.likelihood.information import Information
from unbraid.core.regression.likelihood.model import Problem, State
from unbraid.core.regression.likelihood.smooth import Smooth, Tuning
from unbraid.results.diagnostics import Convergence

_ORDERS = (2, 3, 4)
_CHARGES = np.array([0.0, 0.0, 0.5, 3.0, 3.0])  # For each of `_ORDERS`, then for local scales.
_TOLERANCE = 0.1
_MOST_ROUNDS = 30


def polish(state: State) -> tuple[State, Convergence]:
    state = climb(_with_best_priors(state), 1)
    state = climb(_with_best_priors(reshape(state)), 1)
    for rounds in range(3, _MOST_ROUNDS + 1):  # noqa: B007
        before, after = state, climb(state, 1)
        gain = after.objective - before.objective
        state = after if gain > 0 else before
        residual = max(min(gain, _movement(before, after)), 0)
        if residual < _TOLERANCE:
            break
    return state, Convergence(converged=residual < 1, iterations=3 * rounds, residual=residual)


def _movement(before: State, after: State) -> float:
    """The part of a gain that is due to the curves and weights; tails may creep on harmlessly."""
    curves, weights = after.model.curves, after.model.weights
    assert curves.quadratic is not None
    step = curves.coefficients - before.model.curves.coefficients
    shift = after.problem.rows.size * np.sum((weights - before.model.weights) ** 2 / weights)
    return float(np.einsum("ki,kij,kj", step, curves.quadratic.gram, step) + shift) / 2


def _with_best_priors(state: State) -> State:
    """Choose each curve's prior by its evidence: gentle, supple, or supple only in places."""
    problem, curves = state.problem, state.model.curves
    quadratic = Information.of(state).of_each_curve()
    count = len(quadratic.gram)
    shapes = [np.tile(problem.shaped_root(order), (count, 1, 1)) for order in _ORDERS]
    local = _local_scales(problem, curves)
    shapes += [np.array([problem.shaped_root(order, s) for s in local]) for order in (2, 3)]
    tunings = [Tuning.of(quadratic, shape) for shape in shapes]
    best = (np.array([tuning.best for tuning in tunings]) - _CHARGES[:, None]).argmax(axis=0)
    curves = replace(
        curves,
        shapes=np.array([shapes[kind][k] for k, kind in enumerate(best)]),
        variances=np.array([tunings[kind].mode[k] for k, kind in enumerate(best)]),
        frozen=True,
    )
    return State(problem, replace(state.model, curves=curves))


def _local_scales(problem: Problem, curves: Smooth) -> Array:
    """(K, sites) how much each curve bends near each site, as a share of its mean bend."""
    sites = problem.fine.basis.sites
    bends = np.diff(np.diff(curves.coefficients) / np.diff(sites)) * (sites[2:] - sites[:-2])
    steps = np.arange(bends.shape[1])
    kernel = np.exp(-0.5 * ((steps[:, None] - steps) / (len(steps) / 25)) ** 2)
    energy = bends**2 @ (kernel / kernel.sum(axis=0)) + 1e-300
    return np.asarray(np.sqrt(energy / energy.mean(axis=1, keepdims=True) + 0.002))

"""Uphill from a model: EM, with Fisher scoring for every function of x."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.groups import (
    offset_freedom,
    offset_variance,
)
from unbraid.core.regression.likelihood.model import Model, Parts, Problem, State
from unbraid.core.regression.likelihood.scoring import (
    curve_quadratic,
    spread_quadratic,
    weight_quadratic,
)
from unbraid.core.regression.likelihood.smooth import Quadratic, Smooth
from unbraid.core.regression.noise import Noise, fit_gaussian, fit_shape

_MOST_STRAYS = 0.25
_LONGEST_LEAP = 4.0
_TOLERANCE = 0.5  # The least gain that is worth another round.


def begin(
    problem: Problem, membership: Array, sigma: float, parts: Parts, trust: Array | float = 1.0
) -> State:
    """A Gaussian model of the rows as `membership` (K, n) divides them.

    `trust` scales each row's say in each curve.
    """
    rows, count = problem.rows, len(membership)
    mass = membership * rows.counts
    weights = mass * (trust / sigma**2)
    quadratic = Quadratic(problem.fine.gram(weights), problem.fine.project(weights * rows.y))
    curves = Smooth.flat(problem.curve_root, np.zeros(count)).fitted(quadratic, tune=True)
    residuals = rows.y - problem.fine.evaluate(curves.coefficients)
    pool = not parts.separate_noise
    noise = fit_gaussian(residuals, mass, curves.freedom, problem.floor, pool)
    strays = float(np.clip(1 - mass.sum() / rows.size, 0.01, _MOST_STRAYS))
    model = with_parts(problem, Model(curves, _shares(problem, membership), noise, strays), parts)
    for _ in range(4 * parts.varying_weights):
        quadratic = weight_quadratic(problem, model, membership)
        assert model.log_weights is not None
        model = replace(model, log_weights=model.log_weights.fitted(quadratic, tune=False))
    return State(problem, model)


def with_parts(problem: Problem, model: Model, parts: Parts) -> Model:
    """`model` with parts dropped, or added in a form that changes nothing yet."""
    noise, log_weights, log_spread = model.noise, model.log_weights, model.log_spread
    if parts.separate_noise != model.parts.separate_noise:
        copies = np.zeros(model.count if parts.separate_noise else 1, dtype=np.intp)
        copies += model.weights.argmax() if model.parts.separate_noise else 0
        noise = Noise.of([noise.densities[k] for k in copies], noise.between)
        if log_spread is not None:
            fields = log_spread.coefficients, log_spread.shapes, log_spread.variances
            log_spread = Smooth(fields[0][copies], fields[1][copies], fields[2][copies])
    log_weights = log_weights or Smooth.flat(problem.weight_root, np.log(model.weights))
    log_spread = log_spread or Smooth.flat(problem.spread_root, np.zeros(len(noise.atoms)))
    return replace(
        model,
        noise=noise,
        log_weights=log_weights if parts.varying_weights else None,
        log_spread=log_spread if parts.varying_spread else None,
    )


def climb(
    state: State,
    rounds: int,
    rival: float = -np.inf,
    first_hope: float = np.inf,
) -> State:
    """The best state of up to `rounds` rounds. Gives up early if it will not overtake `rival`.

    `first_hope` is the most that it may still gain after the first round.
    """
    best = None
    for done in range(1, rounds + 1):
        state.problem.tick()
        first = advance(state, tune=True)
        state = advance(_extrapolate(state, first, advance(first, tune_spread=True)))
        gain = np.inf if best is None else state.objective - best.objective
        best = state if best is None or gain > 0 else best
        hope = first_hope if done == 1 else gain * min(rounds - done, 3)
        if gain < _TOLERANCE or best.score + hope < rival:
            break
    return best or state


def challenge(state: State, model: Model, patient: bool = False) -> State:
    """A short climb from `model`, given up if it lags far behind `state`, unless `patient`."""
    patient = patient or model.parts != Parts()
    hope = np.inf if patient else 10 + 0.004 * state.problem.rows.size
    return climb(State(state.problem, model), 4, rival=state.score - 5, first_hope=hope)


def advance(state: State, tune: bool = False, tune_spread: bool = False) -> State:
    """One step for every part of the model. With `tune`, smoothness and noise are refitted too."""
    problem, model, at = state.problem, state.model, state.at_rows
    size = problem.rows.size
    curves = model.curves.fitted(curve_quadratic(state), tune)
    strays = np.clip(1 - at.mass.sum() / size, 0.1 / size, _MOST_STRAYS)
    log_weights, log_spread, noise = model.log_weights, model.log_spread, model.noise
    if log_weights is not None:
        log_weights = log_weights.fitted(weight_quadratic(problem, model, at.membership), tune)
    # Noise and spread both set the scale: stepping them together would overshoot.
    if tune:
        noise = refit_noise(state, model.noise)
    elif log_spread is not None:
        log_spread = log_spread.fitted(spread_quadratic(state), tune=tune_spread)
    weights = _shares(problem, at.membership)
    return State(problem, Model(curves, weights, noise, float(strays), log_weights, log_spread))


def _extrapolate(start: State, first: State, second: State) -> State:
    """Leap along the path of two steps (SQUAREM), since EM crawls where curves overlap."""
    a, b, c = (state.model.curves.coefficients for state in (start, first, second))
    step, turn = b - a, c - 2 * b + a
    leap = np.clip(np.sqrt(np.vdot(step, step) / (np.vdot(turn, turn) + 1e-300)), 1, _LONGEST_LEAP)
    curves = replace(second.model.curves, coefficients=a + 2 * leap * step + leap**2 * turn)
    return State(second.problem, replace(second.model, curves=curves))


def refit_noise(state: State, start: Noise | None) -> Noise:
    """The noise of the present residuals: with the atoms of `start`, or with as many as pay."""
    at, model, problem = state.at_rows, state.model, state.problem
    pool, freedom = not model.parts.separate_noise, model.curves.freedom + offset_freedom(state)
    if start is not None and start.is_gaussian:
        noise = fit_gaussian(at.residuals, at.mass, freedom, problem.floor, pool)
    else:
        # A group's rows are seldom independent enough to vouch for fine detail.
        rows = 1.0 if at.offsets is None else np.sqrt(problem.rows.size / at.offsets.means.shape[1])
        step = problem.frame.resolution / problem.frame.y_scale
        noise = fit_shape(
            at.residuals, at.mass / rows, freedom / rows, problem.floor, step, pool, start
        )
    return replace(noise, between=offset_variance(state, noise))


def reshape(state: State) -> State:
    """`state` with noise densities of any shape, grown afresh."""
    return State(state.problem, replace(state.model, noise=refit_noise(state, None)))


def _shares(problem: Problem, membership: Array) -> Array:
    votes = membership @ problem.rows.votes + 0.5
    return np.asarray(votes / votes.sum())

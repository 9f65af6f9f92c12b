"""Uphill from a model: EM, whose M-step is one step of Fisher scoring for each part."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting import noise, strays
from unbraid.fitting.scoring import Strips, curve_quadratic, spread_quadratic, weight_quadratic
from unbraid.fitting.solve import Prior, Quadratic, Solution, solve
from unbraid.fitting.state import Part, Problem, State
from unbraid.model.model import Model
from unbraid.model.terms import Predictor, Terms, blocks, design

SEARCH_ORDERS = (3,)  # Of the curves' prior in the search: the middle one of those on offer.
_TOLERANCE = 0.5  # The least gain that is worth another round.
_PATIENCE = 3  # A climb is given up once this many rounds like its last would not reach its rival.
_FIRST_STRAYS = 0.01  # A start's stray weight, from which EM can move either way.
_WEIGHT_STEPS = 4  # That bring varying weights near a start's.


def begin(problem: Problem, membership: Array, parts: Part) -> State:
    """A Gaussian model of the rows as `membership` (K, n) divides them."""
    data, count = problem.data, len(membership)
    mass, solutions = membership * data.counts, {}
    if problem.curve_terms:
        columns, strips = design(problem.curve_terms, data), Strips.of(problem.curve_terms, data)
        weights = mass / noise.rough_sd(problem, membership) ** 2
        quadratic = strips.fitting(weights, weights * data.y)
        prior = Prior.chosen(problem.curve_terms, quadratic, SEARCH_ORDERS, corners=True)
        # Steep curves change within a strip, so their residuals are fitted once more.
        rough = solve(quadratic, prior).coefficients
        pull = strips.summed(weights * (data.y - rough @ columns))
        solutions["curves"] = solve(Quadratic.around(rough, quadratic.gram, pull), prior)
        residuals = data.y - solutions["curves"].coefficients @ columns
        freedom, means = solutions["curves"].freedom, np.zeros(count)
    else:
        means = mass @ data.y / (mass.sum(axis=1) + 1e-9)
        residuals, freedom = data.y - means[:, None], np.ones(count)
    squares = (mass * residuals**2).sum(axis=1)
    sds = noise.pooled_sds(squares, mass.sum(axis=1), freedom, count if Part.NOISES in parts else 1)
    root = np.zeros((1, 1))
    if data.subject is not None:
        between = noise.between_share(data, (membership * residuals).sum(axis=0))
        root = sds.mean() * np.sqrt(between) * np.eye(1 + data.is_ordered)
        sds = sds * np.sqrt(1 - between)
    shapes, occam = noise.gaussians(problem, sds, means, mass.sum(axis=1))
    stray = float(np.clip(1 - mass.sum() / data.size, _FIRST_STRAYS, strays.MOST))
    model = Model(problem.family, _shares(problem, membership), shapes, stray)
    model = replace(model, subject_root=root, floor=problem.floor)
    state = with_parts(solved(State(problem, model, {}, occam), solutions), parts)
    for _ in range(_WEIGHT_STEPS if Part.WEIGHTS in parts else 0):
        solution = _weights(state, membership, state.model.local_weights(data), tune=False)
        state = solved(state, {"log_weights": solution})
    return state


def with_parts(state: State, parts: Part) -> State:
    """`state` with parts dropped, or added in a form that changes nothing yet."""
    problem, model, solutions = state.problem, state.model, dict(state.solutions)
    if (parts ^ state.parts) & Part.NOISES and model.count > 1:
        heaviest = model.weights.argmax() % len(model.noises)
        copies = np.full(model.count if Part.NOISES in parts else 1, heaviest)
        spread = model.log_spread
        spread = spread and replace(spread, coefficients=spread.coefficients[copies])
        model = replace(model, noises=tuple(model.noises[k] for k in copies), log_spread=spread)
        solutions.pop("log_spread", None)
    optional = (
        (Part.WEIGHTS, "log_weights", problem.weight_terms, np.log(model.weights)),
        (Part.SPREAD, "log_spread", problem.spread_terms, np.zeros(len(model.noises))),
    )
    for part, name, terms, levels in optional:
        if part not in parts:
            solutions.pop(name, None)
        predictor = (getattr(model, name) or _level(terms, levels)) if part in parts else None
        model = replace(model, **{name: predictor})  # type: ignore[arg-type]
    return replace(state, model=model, solutions=solutions)


def climb(
    state: State, rounds: int, rival: float = -np.inf, orders: tuple[int, ...] = SEARCH_ORDERS
) -> State:
    """The best state of up to `rounds` rounds. Gives up if it will not reach the evidence `rival`.

    The curves' priors are chosen among `orders`; with none, they stay as they are.
    """
    best = None
    for _ in range(rounds):
        state.problem.tick()
        start = state
        state = step(state, orders, refit_noise=True)
        state = step(_respread(step(_respread(state, (2,)))))
        gain = state.objective - start.objective
        if best is None:  # A start has not paid its Occam factors in full, so it may score higher.
            gain = abs(gain)
        best = state if gain > 0 else best or state
        if gain < _TOLERANCE or best.evidence + _PATIENCE * gain < rival:
            break
    return best or state


def step(state: State, orders: tuple[int, ...] = (), refit_noise: bool = False) -> State:
    """One step of EM for all but the spread."""
    problem, model, posterior = state.problem, state.model, state.posterior
    solutions, occam = {}, state.noise_occam
    if model.curves is not None:
        quadratic = curve_quadratic(posterior, model.curves)
        solutions["curves"] = _solve(state, "curves", quadratic, orders)
    if model.log_weights is not None:
        solutions["log_weights"] = _weights(
            state, posterior.responsibilities, posterior.weights, refit_noise
        )
    if refit_noise:
        model, occam = noise.refitted(state)
    size = problem.data.size
    left = size - posterior.mass.sum() + problem.tilt.get("stray_weight", 0)
    stray = (max(left, 0) + strays.COUNT) / strays.rate(model.stray_weight, size)
    weights = _shares(problem, posterior.responsibilities)
    model = replace(model, weights=weights, stray_weight=min(float(stray), strays.MOST))
    return solved(replace(state, model=model, noise_occam=occam), solutions)


def reshaped(state: State) -> State:
    """`state` with noises of any shape, grown afresh."""
    model, occam = noise.refitted(state, afresh=not state.problem.is_normal)
    return replace(state, model=model, noise_occam=occam)


def _respread(state: State, orders: tuple[int, ...] = ()) -> State:
    """A step for the spread alone: it can stand in for noise and curves, and would overshoot."""
    if (logs := state.model.log_spread) is None:
        return state
    quadratic = spread_quadratic(state.posterior, logs)
    return solved(state, {"log_spread": _solve(state, "log_spread", quadratic, orders)})


def _weights(state: State, responsibilities: Array, weights: Array, tune: bool) -> Solution:
    logs = state.model.log_weights
    assert logs is not None
    quadratic = weight_quadratic(state.problem.data, responsibilities, weights, logs)
    return _solve(state, "log_weights", quadratic, (2,) * tune)


def _solve(state: State, name: str, quadratic: Quadratic, orders: tuple[int, ...]) -> Solution:
    if name in state.problem.tilt:
        quadratic = quadratic.tilted(state.problem.tilt[name])
    terms, corners = getattr(state.model, name).terms, name == "curves"
    if name in state.solutions:
        prior = state.solutions[name].prior
        return solve(quadratic, prior.tuned(quadratic, orders, corners) if orders else prior)
    if orders or corners:
        return solve(quadratic, Prior.chosen(terms, quadratic, orders or SEARCH_ORDERS, corners))
    return solve(quadratic, Prior.fixed(terms, len(quadratic.gram)))


def solved(state: State, solutions: dict[str, Solution]) -> State:
    for solution in solutions.values():  # Rows that are fitted keep their columns.
        design(solution.prior.terms, state.problem.data)
    predictors = {name: Predictor(s.prior.terms, s.coefficients) for name, s in solutions.items()}
    model = replace(state.model, **predictors)  # type: ignore[arg-type]
    return replace(state, model=model, solutions=state.solutions | solutions)


def _level(terms: Terms, levels: Array) -> Predictor:
    coefficients = np.zeros((len(levels), blocks(terms)[-1].stop))
    coefficients[:, 0] = levels
    return Predictor(terms, coefficients)


def _shares(problem: Problem, responsibilities: Array) -> Array:
    """With half a draw added to each, as Jeffreys' prior has it."""
    draws = (
        np.maximum(responsibilities @ problem.data.draws + problem.tilt.get("weights", 0), 0) + 0.5
    )
    return np.asarray(draws / draws.sum())

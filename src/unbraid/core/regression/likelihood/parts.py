"""Which optional parts the data call for: cheap score tests first, then a refit to confirm."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.climb import climb, reshape, with_parts
from unbraid.core.regression.likelihood.model import Parts, State
from unbraid.core.regression.likelihood.scoring import spread_quadratic, weight_quadratic
from unbraid.core.regression.likelihood.smooth import Quadratic, Smooth, Tuning
from unbraid.core.regression.likelihood.swaps import untangle
from unbraid.core.regression.noise import Noise, cells
from unbraid.options import RegressionOptions

MARGIN = 2.5  # The score that a part, or a further curve, must gain.
_NAMES = [field.name for field in fields(Parts)]


@dataclass(frozen=True)
class Allowed:
    """The parts that must be on, and those that may be."""

    least: Parts
    most: Parts

    @classmethod
    def of(cls, options: RegressionOptions, count: int, size: float) -> Self:
        separate = options.noise if options.noise == "auto" else options.noise == "separate"
        switches = [separate, options.varying_weights, options.varying_spread]
        if count == 1:
            switches[:2] = False, False
        enough = size >= 20 * count
        least = Parts(*(switch is True for switch in switches))
        return cls(least, Parts(*(enough if s == "auto" else s is True for s in switches)))

    def may_add(self, state: State, name: str) -> bool:
        return getattr(self.most, name) and not getattr(state.model.parts, name)

    def starting_with(self, parts: Parts) -> Self:
        least = (getattr(parts, name) and getattr(self.most, name) for name in _NAMES)
        return replace(self, least=Parts(*least))


def preference(state: State, other: State) -> float:
    """How far `state` is to be preferred to `other`; the simpler wins unless clearly worse."""
    mine, theirs = state.model, other.model
    extra = sum(getattr(mine.parts, name) - getattr(theirs.parts, name) for name in _NAMES)
    gain = state.score - other.score - MARGIN * extra
    side = mine.parts.varying_weights - theirs.parts.varying_weights
    is_free = mine.parts.varying_spread or theirs.parts.varying_spread
    if is_free and mine.parts.separate_noise and theirs.parts.separate_noise:
        confusion = (state.confusion - other.confusion) * (1 if mine.count == theirs.count else 0.6)
        gain -= confusion if side * confusion >= 0 else 0  # Never a reason for weights to vary.
    if side and mine.count == theirs.count and _same_heights(state, other):
        # Weights that vary can mimic a wrong crossing, so smoother curves do not justify them.
        gain -= side * max(side * (theirs.curves.occam - mine.curves.occam), 0)
    return float(gain)


def preferred(state: State, other: State) -> State:
    return other if preference(other, state) > 0 else state


def _same_heights(first: State, second: State) -> bool:
    """Whether two models differ mainly in how they label the same curves."""
    heights = [np.sort(state.at_rows.heights, axis=0) for state in (first, second)]
    return bool(np.mean(np.abs(heights[0] - heights[1]) / first.sds.mean(axis=0)) < 0.4)


def signals(state: State, allowed: Allowed) -> list[str]:
    """The parts that are off but look as if they would pay, strongest first."""
    tests = dict(zip(_NAMES, (noise_test, _weight_test, _spread_test), strict=True))
    off = [name for name in _NAMES if allowed.may_add(state, name)]
    least = MARGIN + 1e-4 * state.problem.rows.size  # Millions of rows detect what does not matter.
    gains = {name: tests[name](state) for name in off}
    return sorted((name for name in off if gains[name] > least), key=lambda name: -gains[name])


def add_parts(state: State, allowed: Allowed) -> State:
    refused: set[str] = set()
    while wanted := [name for name in signals(state, allowed) if name not in refused]:
        trial = switched(state, wanted[0], True)
        if trial.score > state.score + MARGIN:
            state = trial
        else:
            refused.add(wanted[0])
    return state


def drop_parts(state: State, allowed: Allowed) -> State:
    for name in ("varying_spread", "separate_noise", "varying_weights"):
        if getattr(state.model.parts, name) and not getattr(allowed.least, name):
            trial = switched(state, name, False)
            trial = untangle(trial) if name == "varying_weights" else trial
            state = preferred(state, trial)
    return state


def switched(state: State, name: str, on: bool) -> State:
    trial = _with(state, name, on)
    if name != "varying_weights":
        # A shaped noise has already adapted to the old model, so restart it as a Gaussian.
        noise = replace(Noise.gaussian(trial.model.noise.sds), between=trial.model.noise.between)
        curves = trial.model.curves.shifted(state.model.noise.means)
        trial = State(state.problem, replace(trial.model, noise=noise, curves=curves))
        trial = reshape(climb(trial, 2))
    return climb(trial, 4, rival=state.score - 10)


def _with(state: State, name: str, on: bool) -> State:
    parts = replace(state.model.parts, **{name: on})
    return State(state.problem, with_parts(state.problem, state.model, parts))


def _gains_over_levels(smooth: Smooth | None, quadratic: Quadratic) -> Array:
    """The evidence for functions of x, over that for constants."""
    assert smooth is not None
    level = smooth.shapes[0, 0, 0] ** 2
    precision = 1 + level * quadratic.gram.sum(axis=(1, 2))
    constant = (level * quadratic.target.sum(axis=1) ** 2 / precision - np.log(precision)) / 2
    return np.asarray(Tuning.of(quadratic, smooth.shapes).best - constant)


def _weight_test(state: State) -> float:
    model = _with(state, "varying_weights", True).model
    quadratic = weight_quadratic(state.problem, model, state.at_rows.membership)
    # Only differences between log weights matter: the heaviest curve's serves as the base.
    gains = _gains_over_levels(model.log_weights, quadratic)
    return float(gains.sum() - min(gains[model.weights.argmax()], 0))


def _spread_test(state: State) -> float:
    trial = State(state.problem, _with(state, "varying_spread", True).model, like=state)
    return float(_gains_over_levels(trial.model.log_spread, spread_quadratic(trial)).sum())


def noise_test(state: State) -> float:
    """Neyman's smooth test that the curves' residuals have the same ranks among all residuals."""
    at = state.at_rows
    cell = cells(at.residuals, float(state.model.noise.sds[0]))
    table = np.array([np.bincount(c, mass, 401) for c, mass in zip(cell, at.mass, strict=True)])
    pooled = table.sum(axis=0)
    ranks = (np.cumsum(pooled) - pooled / 2) / pooled.sum()
    polynomials = legvander(2 * ranks - 1, 6)[:, 1:] * np.sqrt(2 * np.arange(1, 7) + 1)
    polynomials -= pooled @ polynomials / pooled.sum()
    squares = ((table @ polynomials) ** 2 / (table.sum(axis=1)[:, None] + 1)).sum(axis=0)
    return float(np.cumsum(squares[1:] / 2 - (len(table) - 1)).max())

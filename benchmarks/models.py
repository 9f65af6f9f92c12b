"""Simulated data with known truth. x is uniform on [0, 1], and a seed fixes every draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from unbraid.arrays import Array, Indices

Function = Callable[[Array], Array]
Columns = tuple[Array, ...]  # (x, y) for curves, and (y,) for groups.
Arguments = dict[str, Any]  # The columns of a fit, by their names as its arguments.

X_GRID = np.linspace(0.02, 0.98, 97)


class Blend:
    """A mixture of scipy distributions, given as (mass, distribution) pairs."""

    def __init__(self, *parts: tuple[float, Any]) -> None:
        self.masses = np.array([mass for mass, _ in parts])
        self.parts = [part for _, part in parts]

    def pdf(self, y: Array) -> Array:
        return self.masses @ [part.pdf(y) for part in self.parts]

    def rvs(self, size: int, random_state: np.random.Generator) -> Array:
        return _draw(self.parts, _labels(self.masses, size, random_state), random_state)


class Rows(NamedTuple):
    x: Array
    y: Array
    labels: Indices


@dataclass(frozen=True)
class Curves:
    """y = curves[k](x) + spread(x) · noises[k], where each noise has mean 0."""

    curves: Sequence[Function]
    weights: Sequence[float]
    noises: Sequence[Any]
    spread: Function = np.ones_like
    tilt: float = 0.0
    """How much the first curve's log-odds rise across x."""
    grid = X_GRID  # Where a fit is compared with the truth.

    def heights(self, x: Array) -> Array:
        """(n, K)"""
        return np.column_stack([curve(x) for curve in self.curves])

    def sample(self, n: int, seed: int = 0) -> Rows:
        rng = np.random.default_rng(seed)
        x = rng.random(n)
        odds = np.tile(np.array(self.weights), (n, 1))
        odds[:, 0] *= np.exp(self.tilt * (x - 0.5))
        ends = odds.cumsum(axis=1)
        labels = (ends < rng.random((n, 1)) * ends[:, -1:]).sum(axis=1)
        noise = self.spread(x) * _draw(self.noises, labels, rng)
        return Rows(x, self.heights(x)[np.arange(n), labels] + noise, labels)

    def columns(self, n: int, seed: int = 0) -> Columns:
        return self.sample(n, seed)[:2]

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        return dict(zip("xy", self.columns(n, seed), strict=True))


class Subjects(Curves):
    """Every ten rows come from one subject, which stays on one curve and has a level of its own."""

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        rng = np.random.default_rng(seed)
        x, group = rng.random(n), rng.permutation(n) // 10
        labels = _labels(self.weights, n // 10 + 1, rng)[group]
        noise = rng.normal(0, 0.2, n // 10 + 1)[group] + _draw(self.noises, labels, rng)
        return {"x": x, "y": self.heights(x)[np.arange(n), labels] + noise, "group": group}


@dataclass(frozen=True)
class Counts(Curves):
    """The curves and the noise are log rates of events, or with `trials` log odds of success."""

    trials: int | None = None

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        (x, linked), rng = self.columns(n, seed), np.random.default_rng([seed, 1])
        if self.trials is None:
            return {"x": x, "y": rng.poisson(np.exp(linked))}
        trials = np.full(n, self.trials)
        return {"x": x, "y": rng.binomial(trials, special.expit(linked)), "trials": trials}

    def link(self, means: Array) -> Array:
        return np.log(means) if self.trials is None else special.logit(means)


@dataclass(frozen=True)
class Surfaces:
    """y = Σ effects[k][j](x[j]) + noise, where the covariates are correlated by about 0.3."""

    effects: Sequence[Sequence[Function]]
    weights: Sequence[float]
    noise: Any

    @property
    def grid(self) -> Array:
        return np.clip(self._covariates(500, np.random.default_rng([0, 1])), *X_GRID[[0, -1]])

    def heights(self, x: Array) -> Array:
        """(n, K)"""
        parts = (zip(effects, x.T, strict=True) for effects in self.effects)
        return np.column_stack([sum(effect(column) for effect, column in own) for own in parts])

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        rng = np.random.default_rng(seed)
        x, labels = self._covariates(n, rng), _labels(self.weights, n, rng)
        noise = self.noise.rvs(size=n, random_state=rng)
        return {"x": x, "y": self.heights(x)[np.arange(n), labels] + noise}

    def _covariates(self, n: int, rng: np.random.Generator) -> Array:
        own, common = rng.normal(size=(n, len(self.effects[0]))), rng.normal(size=(n, 1))
        return special.ndtr(0.7**0.5 * own + 0.3**0.5 * common)


@dataclass(frozen=True)
class Groups:
    """y is drawn from components[k] with probability weights[k]."""

    components: Sequence[Any]
    weights: Sequence[float]

    def sample(self, n: int, seed: int = 0) -> Array:
        rng = np.random.default_rng(seed)
        return _draw(self.components, _labels(self.weights, n, rng), rng)

    def columns(self, n: int, seed: int = 0) -> Columns:
        return (self.sample(n, seed),)

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        return {"y": self.sample(n, seed)}


@dataclass(frozen=True)
class Clouds:
    """Groups in several columns: tilted ellipses, whose cells then go through `bend`."""

    weights: Sequence[float]
    width: int = 5
    bend: Function = np.asarray
    layout: int = 0
    """The seed of the groups' places and shapes."""

    def sample(self, n: int, seed: int = 0) -> tuple[Array, Indices]:
        plan, rng = np.random.default_rng([self.layout, 1]), np.random.default_rng(seed)
        labels, y = _labels(self.weights, n, rng), rng.normal(size=(n, self.width))
        for k in range(len(self.weights)):
            tilt = np.eye(self.width) + plan.normal(0, 0.4 / self.width**0.5, (self.width,) * 2)
            y[labels == k] = y[labels == k] @ tilt + plan.normal(0, 6 / self.width**0.5, self.width)
        return self.bend(y), labels

    def arguments(self, n: int, seed: int = 0) -> Arguments:
        return {"y": self.sample(n, seed)[0]}


Model = Curves | Surfaces | Groups | Clouds


def _labels(weights: Sequence[float] | Array, n: int, rng: np.random.Generator) -> Indices:
    return rng.choice(len(weights), n, p=weights)


def _draw(distributions: Sequence[Any], labels: Indices, rng: np.random.Generator) -> Array:
    values = np.empty(len(labels))
    for k, distribution in enumerate(distributions):
        values[labels == k] = distribution.rvs(size=np.sum(labels == k), random_state=rng)
    return values


def _wave(height: float, cycles: float, phase: float = 0.0, level: float = 0.0) -> Function:
    return lambda x: level + height * np.sin(2 * np.pi * (cycles * x + phase))


def _line(start: float, end: float) -> Function:
    return lambda x: start + (end - start) * x


def _step(x: Array) -> Array:
    return 2.2 * np.tanh(7 * (x - 0.45))


def _bowl(x: Array) -> Array:
    return 14 * (x - 0.55) ** 2 - 1.6


def _skewed(sd: float) -> Any:
    shape = stats.skewnorm(6)
    return stats.skewnorm(6, loc=-sd * shape.mean() / shape.std(), scale=sd / shape.std())


_NORMAL = stats.norm(0, 0.3)
_TWO_PEAKS = Blend((0.6, stats.norm(-0.24, 0.13)), (0.4, stats.norm(0.36, 0.13)))
_HEAVY = stats.t(3, scale=0.22)

CURVES = {
    "crossing": Curves([_wave(1.8, 1.1), _line(1.7, -0.9)], [0.62, 0.38], [_NORMAL] * 2),
    "two-peaked noise": Curves([_step, _wave(1.3, 0.7, 0.2)], [0.66, 0.34], [_TWO_PEAKS] * 2),
    "skewed noise": Curves([_bowl, _wave(1.2, 0.6, -0.1)], [0.58, 0.42], [_skewed(0.35)] * 2),
    "heavy tails": Curves([_wave(2, 0.8, 0.3), _line(-1.8, 1.6)], [0.7, 0.3], [_HEAVY] * 2),
    "unequal noise": Curves(
        [_wave(1.9, 0.9, 0.6), _bowl], [0.6, 0.4], [stats.norm(0, 0.15), _skewed(0.45)]
    ),
    "three curves": Curves(
        [_step, _wave(1.6, 1, 0.15, 0.4), _line(3.2, -2.6)], [0.47, 0.32, 0.21], [_NORMAL] * 3
    ),
}

VARYING = Curves(
    [_wave(1, 0.8, level=2), _line(-1.5, 0.2)], [0.55, 0.45], [_NORMAL] * 2, _line(0.4, 1.6), 4
)

GROUPS = {
    "normal": Groups([stats.norm(0, 1), stats.norm(5.5, 0.8)], [0.64, 0.36]),
    "skewed": Groups([stats.gamma(3, scale=0.5), stats.skewnorm(-5, 10, 1.6)], [0.57, 0.43]),
    "flat and heavy": Groups([stats.beta(1.6, 1.6, scale=4), stats.t(5, 8, 0.6)], [0.6, 0.4]),
    "rare": Groups([stats.lognorm(0.3, scale=2), stats.norm(7, 0.5)], [0.95, 0.05]),
    "three groups": Groups(
        [stats.logistic(0, 0.4), stats.gumbel_r(5, 0.55), stats.norm(12, 1)], [0.45, 0.33, 0.22]
    ),
}

SUBJECTS = {
    name: Subjects(model.curves, model.weights, model.noises) for name, model in CURVES.items()
}

_NONE, _EXACT = np.zeros_like, stats.norm(0, 1e-9)

COUNTS = {
    "crossing rates": Counts([_wave(1, 0.9, level=2.8), _line(3.6, 1)], [0.6, 0.4], [_EXACT] * 2),
    "few events": Counts([_line(-1, 0.8), _wave(0.5, 0.7, 0.1, 2.2)], [0.65, 0.35], [_EXACT] * 2),
    "overdispersed": Counts(  # The factor on the rate has the mean 1, so a curve is the mean.
        [_wave(0.7, 0.8, 0.4, 2), _line(3.2, 4.4)], [0.56, 0.44], [stats.norm(-0.02, 0.2)] * 2
    ),
    "successes": Counts([_step, _wave(1.2, 0.6, 0.2)], [0.63, 0.37], [_EXACT] * 2, trials=30),
}

SURFACES = {
    "3 covariates": Surfaces(
        [[_wave(1.2, 0.8), _line(0, 2), _bowl], [_line(2.5, 0), _wave(0.9, 1, 0.3), _NONE]],
        [0.6, 0.4],
        _skewed(0.35),
    ),
    "4 covariates, planes": Surfaces(
        [
            [_line(0, 3), _line(0, -2), _line(0, 1), _NONE],
            [_line(2, 0), _line(0, 1.5), _line(0, 1), _line(0, -2)],
            [_line(-2, -1), _NONE, _line(0, -2.5), _line(0, 2)],
        ],
        [0.45, 0.33, 0.22],
        _NORMAL,
    ),
    "6 covariates": Surfaces(
        [
            [_step, _line(0, 1.5), _wave(0.6, 1), _line(0, -1), _NONE, _NONE],
            [_line(1, -1), _wave(1, 0.7, 0.5), _wave(0.6, 1), _line(0, 2), _line(0, 1), _NONE],
        ],
        [0.66, 0.34],
        _HEAVY,
    ),
    "12 covariates": Surfaces(
        [
            [_wave(1, 0.9), _line(0, 2), _line(0, -1), _line(0, 0.7), _NONE, *[_NONE] * 7],
            [_line(3, 1), _line(0, -1), _line(0, -1), _NONE, _wave(0.8, 0.6, 0.2), *[_NONE] * 7],
        ],
        [0.58, 0.42],
        _NORMAL,
    ),
}


def _stretched(y: Array) -> Array:
    return np.exp(y / 2)


CLOUDS = {
    "four ellipses": Clouds([0.25] * 4),
    "unequal ellipses": Clouds([0.6, 0.3, 0.1], layout=1),
    "skewed": Clouds([0.4, 0.35, 0.25], bend=_stretched, layout=2),
}


def random_curves(seed: int) -> Curves:
    """Two to four smooth curves with unequal weights, which are well apart somewhere."""
    rng = np.random.default_rng([seed, 1])
    count = int(rng.integers(2, 5))
    weights = rng.uniform(0.62, 0.8) ** np.arange(count)
    noise = (_NORMAL, _TWO_PEAKS, _skewed(0.3), _HEAVY)[rng.integers(4)]
    while True:
        shapes = rng.uniform((0.5, 0.3, 0, -2.5), (2.5, 1.5, 1, 2.5), (count, 4))
        model = Curves(
            [_wave(*shape) for shape in shapes], weights / weights.sum(), [noise] * count
        )
        gaps = np.diff(np.sort(model.heights(np.linspace(0, 1, 101))))
        if np.mean(gaps.min(axis=1) > 1.2) > 0.15:
            return model

"""A model on its rows, and the one number that ranks it.

score = log likelihood − Occam factors (Laplace's approximation) + the log priors below
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import cached_property

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting import strays
from unbraid.fitting.solve import Solution
from unbraid.model.data import Data
from unbraid.model.families import Family
from unbraid.model.model import Model, Posterior
from unbraid.model.terms import Terms

# Log prior odds against:
PART_ODDS = 3.0  # each optional part, at 20 to 1;
_TOUCH_ODDS = 1.5  # two curves that meet and turn back, since curves that meet mostly cross.
CONCENTRATION = 3.0  # Of the weights' Dirichlet prior: a component without rows is no answer.
_ALLOWANCE = np.log(2) / 5  # Per row: as if two curves ran together for a fifth of the rows.

_CONTACT = 0.6  # The gap, in standard deviations of the noise, within which two curves meet.
PROBES = 200  # Rows that suffice to follow the gap between two curves.


class Part(Flag):
    """The optional parts of a model."""

    NONE = 0
    NOISES = auto()  # A noise for each component.
    WEIGHTS = auto()  # Weights that vary with x.
    SPREAD = auto()  # A spread that varies with x.


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows in ascending order of x, and what a model of them may consist of."""

    data: Data
    family: Family
    floor: float  # The least σ.
    tick: Callable[[], None]  # Called often, so that a fit can report and be stopped.
    curve_terms: Terms = ()
    weight_terms: Terms = ()
    spread_terms: Terms = ()
    required: Part = Part.NONE
    allowed: Part = Part.NONE
    sharing: Mapping[int, float] | None = None  # As `Prior.tuned` takes it.
    piles: tuple[float, ...] = ()  # Values of `data.y` that may each be a curve without noise.
    is_normal: bool = False  # Whether each noise is one Gaussian.
    tilt: Mapping[str, Array] = field(default_factory=dict)  # Added to `scoring.gradients`.

    def possible(self, count: int) -> Part:
        return self.allowed & Part.SPREAD if count == 1 else self.allowed


@dataclass(frozen=True, eq=False)
class State:
    problem: Problem
    model: Model
    solutions: dict[str, Solution] = field(default_factory=dict)  # By the model's field.
    noise_occam: float = 0.0

    @cached_property
    def posterior(self) -> Posterior:
        return self.model.posterior(self.problem.data)

    @property
    def count(self) -> int:
        return self.model.count

    @property
    def parts(self) -> Part:
        model = self.model
        present = len(model.noises) > 1, model.log_weights is not None, model.log_spread is not None
        return Part(sum(part.value for part, on in zip(Part, present, strict=True) if on))

    @cached_property
    def evidence(self) -> float:
        occam = self.noise_occam + sum(s.occam for s in self.solutions.values())
        if self.model.log_weights is None:
            occam += weights_occam(self.model.weights, self.problem.data.draws.sum())
        occam += strays.cost(self.model.stray_weight, self.problem.data.size)
        occam -= CONCENTRATION * np.log(self.count * self.model.weights).sum()
        return float(self.posterior.log_likelihood - occam)

    @cached_property
    def objective(self) -> float:
        """The score, without the priors that only a move can change."""
        return self.evidence - self._ambiguity()

    @cached_property
    def score(self) -> float:
        if self.model.curves is None:
            return self.objective
        return self.objective - PART_ODDS * len(self.parts) - _TOUCH_ODDS * self._touches()

    def _ambiguity(self) -> float:
        """Σ r log(λ(x) / (λ r)), what y leaves unsaid about the labels, beyond an allowance.

        With own noises and anything that varies, what the rows show at one x says nothing of
        another, and the likelihood identifies no components. A spare one can always gain by
        patching another's noise, or by taking a turn on its band. So such a model must also explain
        the labels, as under the integrated classification likelihood.
        """
        if Part.NOISES not in self.parts or self.parts == Part.NOISES:
            return 0.0
        posterior, draws = self.posterior, self.problem.data.draws
        ratios = posterior.weights / (self.model.weights[:, None] * posterior.probabilities)
        unsaid = np.vdot(posterior.responsibilities * draws, np.log(ratios))
        return max(float(unsaid - _ALLOWANCE * draws.sum()), 0.0)

    def reordered(self, order: Indices) -> "State":
        problem, data = self.problem, self.problem.data
        if data.label is not None:
            label = np.r_[np.argsort(order), -1][data.label]
            problem = replace(problem, data=replace(data, label=label))
        solutions = {name: solution.reordered(order) for name, solution in self.solutions.items()}
        return State(problem, self.model.reordered(order), solutions, self.noise_occam)

    def _touches(self) -> int:
        x = self.problem.data.x
        if x is None or x.ndim > 1:
            return 0
        step = max(len(x) // PROBES, 1)
        probes = step * np.unique(x[::step], return_index=True)[1]
        means, sds = self.posterior.means[:, probes], self.posterior.sds[:, probes]
        j, k = np.triu_indices(self.count, 1)
        gaps = 2 * (means[j] - means[k]) / (sds[j] + sds[k])
        sides = np.where(np.abs(gaps) > _CONTACT, np.sign(gaps), 0)
        runs = [side[np.r_[True, np.diff(side) != 0]] for side in sides]
        return sum(int(np.sum((run[1:-1] == 0) & (run[:-2] == run[2:]))) for run in runs)


def weights_occam(weights: Array, draws: float) -> float:
    """log |information| / 2 for K − 1 free weights."""
    return float((len(weights) - 1) * np.log(draws) - np.log(len(weights) * weights).sum()) / 2


def best(*states: State) -> State:
    """The first of those with the highest score."""
    return max(states, key=lambda state: state.score)

"""EM for Gaussian atoms.

The log evidence is that of the rows together with their atoms, plus the entropy of the
responsibilities: Laplace's approximation, with EM's information.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting import strays
from unbraid.fitting.columns.evidence import Moments, Prior
from unbraid.model.data import Data
from unbraid.model.families.multivariate import Multivariate
from unbraid.model.gaussians import sums
from unbraid.model.joint import JointModel, JointPosterior

_FEWEST_ROWS = 1.5  # An atom with fewer has no spread, and is dropped.
_TOLERANCE = 2e-4  # A gain for each row that is not worth another step.
_RUN_UP = 4  # Steps, before which EM may still be gathering pace.


@dataclass(frozen=True, eq=False)
class Problem:
    data: Data
    family: Multivariate
    tick: Callable[[], None]

    @cached_property
    def grain(self) -> Array:
        return self.family.grain(self.data.y)

    def moments(self, totals: Array, mass: Array) -> Moments:
        """A rounded value stands for any in its cell, which adds the cell's variance."""
        variances = np.insert(mass @ self.grain**2, 0, 0, axis=1)
        return Moments(totals + variances[:, None] * np.eye(totals.shape[1]))

    def start(
        self,
        mass: Array,
        prior: Prior | None = None,
        stray_rows: float = 0.0,
        owners: Indices | None = None,
    ) -> "State":
        """From (M, n) rows for each atom."""
        moments = self.moments(sums(self.data, mass), mass)
        return self.maximised(moments, prior, stray_rows, owners)

    def maximised(
        self,
        moments: Moments,
        prior: Prior | None,
        stray_rows: float,
        owners: Indices | None = None,
    ) -> "State":
        """The M-step. Without `owners`, each atom is a component."""
        kept = moments.rows >= min(_FEWEST_ROWS, moments.rows.max())
        if owners is not None:  # Every component keeps an atom.
            kept |= np.bincount(owners, kept)[owners] == 0
        moments = Moments(moments.sums[kept])
        prior = (prior or Prior.of(moments)).updated(moments)
        size = stray_rows + moments.rows.sum()
        weight = (stray_rows + strays.COUNT) / strays.rate(stray_rows / size, size, len(prior.mean))
        own = range(kept.sum()) if owners is None else owners[kept].tolist()
        model = JointModel(self.family, prior.atoms(moments), tuple(own), min(weight, strays.MOST))
        return State(self, model, prior, owners is not None)


@dataclass(frozen=True, eq=False)
class State:
    """A model, and what it makes of a problem's rows."""

    problem: Problem
    model: JointModel
    prior: Prior
    is_parted: bool = False  # Whether the atoms have been given to groups.

    @property
    def size(self) -> int:
        return len(self.model.atoms)

    @cached_property
    def posterior(self) -> JointPosterior:
        return self.model.posterior(self.problem.data)

    @cached_property
    def mass(self) -> Array:
        """(M, n)"""
        return self.posterior.atom_mass

    @cached_property
    def moments(self) -> Moments:
        return self.problem.moments(self._sums, self.mass)

    @cached_property
    def stray_rows(self) -> float:
        return max(self.problem.data.size - float(self.moments.rows.sum()), 0.0)

    @cached_property
    def evidence(self) -> float:
        atoms, moments = self.model.atoms, self.moments
        fitted = np.vdot(atoms.forms, self._sums) + moments.rows @ np.log(atoms.masses)
        occam = fitted - self.prior.log_evidence(moments)
        occam += strays.cost(self.model.stray_weight, self.problem.data.size, atoms.width)
        return float(self.posterior.log_likelihood - occam)

    def on(self, data: Data) -> "State":
        return replace(self, problem=replace(self.problem, data=data))

    def parted(self, owners: Indices) -> "State":
        return replace(self, model=self.model.parted(owners), is_parted=True)

    def maximised(self, moments: Moments, stray_rows: float) -> "State":
        owners = np.array(self.model.owners) if self.is_parted else None
        return self.problem.maximised(moments, self.prior, stray_rows, owners)

    def stepped(self) -> "State":
        state, data = self.maximised(self.moments, self.stray_rows), self.problem.data
        if data.subject is None:
            return state
        weights = self.posterior.probabilities @ data.draws  # A subject counts once.
        return replace(state, model=state.model.reweighted(weights))

    def climbed(self, steps: int, needed: float = -np.inf) -> "State":
        """It gives up once twice its present pace would not gain the `needed` log likelihood."""
        self.problem.tick()
        state = self
        for left in reversed(range(steps)):
            state, last = state.stepped(), state
            hope = state.gain_on(self) + 2 * left * abs(state.gain_on(last))
            if state.is_level_with(last) or (steps - left >= _RUN_UP and hope < needed):
                break
        return state

    def gain_on(self, other: "State") -> float:
        return self.posterior.log_likelihood - other.posterior.log_likelihood

    def is_level_with(self, other: "State") -> bool:
        return abs(self.gain_on(other)) < _TOLERANCE * self.problem.data.size

    def light(self) -> "State":
        """Without the arrays over its rows, for keeping."""
        copy = replace(self)
        vars(copy)["evidence"] = self.evidence
        return copy

    @cached_property
    def _sums(self) -> Array:
        return self.model.atoms.expected_sums(self.problem.data, self.mass)

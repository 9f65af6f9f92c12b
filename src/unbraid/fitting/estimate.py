"""What either method hands on to be checked and reported."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from unbraid.arrays import Indices
from unbraid.fitting.state import State
from unbraid.model.data import Data
from unbraid.model.model import Model, Posterior
from unbraid.options import Order


class Outcome(Protocol):
    """How a search ended, as `Estimate` says it."""

    @property
    def iterations(self) -> int: ...
    @property
    def residual(self) -> float: ...
    @property
    def scores(self) -> dict[int, float]: ...
    @property
    def supported(self) -> int | None: ...


@dataclass(frozen=True)
class Totals:
    """Sums over rows."""

    log_likelihood: float  # In y's own units.
    strays: float

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        data = posterior.data
        return cls(
            posterior.log_likelihood + float(data.counts @ data.log_jacobian),
            float(data.counts @ (posterior.outlier_score > 0.5)),
        )


@dataclass(frozen=True)
class Estimate:
    state: State
    refit: Callable[[Data], Model]  # To resampled rows, with the choices that were made.
    iterations: int
    residual: float  # The log likelihood that the last step was worth.
    scores: dict[int, float] = field(default_factory=dict)  # For each K, less the chosen one's.
    supported: int | None = None  # With K given, a smaller K that does as well.
    unparted: list[tuple[int, int]] = field(default_factory=list)  # Pairs that nothing parts.
    tuning: dict[str, Any] = field(default_factory=dict)  # The paper's settings, as used.
    order: Order = "weight"  # In which the components are to be reported.
    drawn: Totals | None = None  # Over all the rows, if the state holds only a draw of them.

    @property
    def totals(self) -> Totals:
        return self.drawn or Totals.of(self.state.posterior)

    def in_order(self) -> tuple["Estimate", Indices]:
        """In that order, lowest first among equals, and each component's former number.

        With the order "mean", by the mean of each component's own rows alone.
        """
        model, posterior = self.state.model, self.state.posterior
        order = np.lexsort((posterior.means.mean(axis=1), -model.weights.round(9)))
        if self.order == "mean":
            totals = (model.means(posterior.data) * posterior.mass).sum(axis=1)
            order = np.argsort(totals / posterior.mass.sum(axis=1), kind="stable")
        rank = np.argsort(order).tolist()
        pairs = [(min(rank[j], rank[k]), max(rank[j], rank[k])) for j, k in self.unparted]
        return replace(self, state=self.state.reordered(order), unparted=sorted(pairs)), order

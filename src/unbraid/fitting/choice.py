"""How many components there are, among models that EM has fitted.

When K is left out, a model in which nothing parts some pair is not one of K groups. It is only a
runner-up, however well it fits.
"""

from dataclasses import dataclass, field

import numpy as np

from unbraid.fitting.state import State
from unbraid.fitting.valleys import CHARGE, cuts, pair_clarities

RIVAL = 3.0  # A K that scores within this of the chosen one is a rival: odds of 20 to 1.


@dataclass(frozen=True)
class Candidate:
    state: State
    score: float
    unparted: list[tuple[int, int]]  # The least clear pair first.

    @classmethod
    def of(cls, state: State) -> "Candidate":
        if state.problem.is_normal:  # One Gaussian cannot imitate two, so the evidence suffices.
            return cls(state, state.score, [])
        clarities, score = pair_clarities(state.posterior), state.score
        if state.model.curves is None:  # A valley within a group counts against it.
            label = state.problem.data.label
            named = 0 if label is None else label.max() + 1  # A label may join two peaks.
            for shape, rows in zip(
                state.model.noises[named:], state.posterior.mass[named:].sum(axis=1), strict=False
            ):
                score -= sum(max(cut.clarity, 0) for cut in cuts(shape, state.model.family, rows))
        unparted = sorted(
            (pair for pair in clarities if clarities[pair] <= 0), key=clarities.__getitem__
        )
        return cls(state, score, unparted)


@dataclass
class Candidates:
    tried: list[Candidate] = field(default_factory=list)

    def add(self, state: State) -> Candidate:
        self.tried.append(Candidate.of(state))
        return self.tried[-1]

    @property
    def chosen(self) -> Candidate:
        least = min(candidate.state.count for candidate in self.tried)
        parted = [c for c in self.tried if not c.unparted]
        return max(
            parted or [c for c in self.tried if c.state.count == least], key=lambda c: c.score
        )

    def best_with(self, count: int) -> Candidate | None:
        return max(
            (c for c in self.tried if c.state.count == count), key=lambda c: c.score, default=None
        )

    @property
    def scores(self) -> dict[int, float]:
        """For each K, less the chosen one's."""
        chosen, scores = self.chosen, dict[int, float]()
        for candidate in self.tried:
            score = min(candidate.score - chosen.score, 0) - CHARGE * len(candidate.unparted)
            count = candidate.state.count
            scores[count] = max(score, scores.get(count, -np.inf))
        return scores | {chosen.state.count: 0.0}

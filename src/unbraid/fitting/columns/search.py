"""The search for the atoms: from few that split, from many that merge, and from clusters."""

import numpy as np

from unbraid.fitting.columns import moves, starts
from unbraid.fitting.columns.em import Problem, State
from unbraid.options import MAX_COMPONENTS, MixtureOptions

_FEW_STEPS, _STEPS, _MANY_STEPS = 4, 12, 25  # Of EM after merges, after other moves, and to settle.
_SPLITS, _ROUNDS = (
    4,
    2,
)  # The most splits in one ascent, and the ascents that alternate with merges.
_SLACK, _SLACK_PER_ROW = 30.0, 0.02  # The evidence that further merges may yet make up.
_ALIKE = 0.01  # A difference in every atom's mass below which two densities are one.
_WORTH = 3.0  # A round that gains less evidence is the last.


class Search:
    """The densities that were tried on one problem."""

    def __init__(self, problem: Problem, options: MixtureOptions) -> None:
        self.problem, self.count = problem, options.n_components or 1
        is_normal = options.shape == "normal"  # Then each atom is a group.
        self._most = (options.n_components or MAX_COMPONENTS) if is_normal else np.inf
        self._tried: list[State] = []
        self._best: State | None = None

    @property
    def ranked(self) -> list[State]:
        """The best first. Many starts end alike, and only one of those is listed."""
        distinct: list[State] = []
        for state in sorted(self._tried, key=lambda state: -state.evidence):
            if not any(_are_alike(state, other) for other in distinct):
                distinct.append(state)
        return distinct

    @property
    def best(self) -> State:
        """Of those whose atoms can make the groups that were asked for, if there are any."""
        assert self._best is not None
        return self._best

    def explore(self) -> None:
        """Enough to compare one reading of the columns with another."""
        problem = self.problem
        whole = self.keep(problem.start(problem.data.counts[None]), _FEW_STEPS)
        self._ascend(whole, max(self.count, _SPLITS))
        self._descend(self.keep(starts.from_tree(problem), 2 * _FEW_STEPS))

    def refine(self) -> None:
        for count in sorted({self.count, self.best.size, self.best.size + 1} - {1}):
            for sphered in (False, True) if count <= MAX_COMPONENTS else ():
                self._race(starts.from_clusters(self.problem, count, sphered=sphered), _MANY_STEPS)
        for _ in range(_ROUNDS):
            before = self.best.evidence
            self.keep(self.best, _MANY_STEPS)
            self._ascend(self.best, _SPLITS)
            if (start := moves.with_background(self.best)) and self.keep(start) is self.best:
                self._descend(self.best)
            if self.best.size > 1:
                self.keep(moves.merged(self.best))
            if self.best.evidence < before + _WORTH:
                break

    def resume(self, state: State) -> None:
        """From a density that was found on fewer rows."""
        self.keep(state.on(self.problem.data))
        if start := moves.with_strays_atom(self.best):
            self.keep(start)
        self._ascend(self.best, _ROUNDS)

    def keep(self, start: State, steps: int = _STEPS, needed: float = -np.inf) -> State:
        """Climb from a start, and note where it ends."""
        state = start.climbed(steps, needed)
        self._tried.append(state.light())
        self._best = max(self._best or state, state, key=self._rank)
        return state

    def _race(self, start: State, steps: int = _STEPS) -> State:
        """`keep`, but only while the start has a hope of coming near the best."""
        if self._rank(self.best)[0] < 0:
            return self.keep(start, steps)
        return self.keep(start, steps, self.best.evidence - start.evidence - _SLACK)

    def _rank(self, state: State) -> tuple[float, float]:
        return min(state.size - self.count, self._most - state.size, 0), state.evidence

    def _ascend(self, state: State, rounds: int) -> None:
        for _ in range(rounds):
            state, last = self._race(moves.split(state)), state
            if state.size <= last.size or (
                state.evidence < last.evidence and state.size >= self.count
            ):
                return

    def _descend(self, state: State) -> None:
        top, slack = -np.inf, _SLACK + _SLACK_PER_ROW * self.problem.data.size
        while state.size > 2 and (state.size <= MAX_COMPONENTS or state.evidence > top - slack):
            top = max(top, state.evidence)
            state = self.keep(moves.merged(state), _FEW_STEPS)


def _are_alike(one: State, other: State) -> bool:
    masses = [np.sort(state.model.atoms.masses) for state in (one, other)]
    return one.size == other.size and bool(np.abs(masses[0] - masses[1]).max() < _ALIKE)

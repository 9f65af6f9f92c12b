"""Other starts, raced against the best model so far."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from unbraid.core.regression.likelihood.climb import begin, climb
from unbraid.core.regression.likelihood.model import State
from unbraid.core.regression.likelihood.parts import Allowed
from unbraid.core.regression.likelihood.starts import other_starts

_RACE_ROWS = 400  # Per curve.
HOPE = 30.0  # The score that a model may yet gain by dropping parts and mending.
FEW_ROWS = 150  # Per curve: so few that windows mislead and score tests miss much.


def challengers(best: State, allowed: Allowed) -> list[State]:
    """Race other starts against `best`'s division of the rows, with Gaussian noise on a sample."""
    problem, count = best.problem, best.model.count
    small = replace(problem, rows=problem.rows.thinned(_RACE_ROWS * count))
    incumbent = State(small, best.model)
    own = incumbent.at_rows.membership, float(best.sds.mean())
    holder = climb(begin(small, *own, allowed.most), 2)
    starts = other_starts(small, count, allowed.most)
    trials = [climb(begin(small, *start, allowed.most), 2) for start in starts]
    # Gaussian noise would rather split a two-peaked curve than fit a light one: a start that
    # gives most rows to one curve must not be judged before the noise has a shape.
    lopsided = max(trials, key=lambda trial: trial.model.weights.max() * (trial.purity.min() > 0.6))
    for kept, hope in ((2, 0.15 * small.rows.size + HOPE), (1, 5)):
        if trials := _leaders(trials, holder, kept, hope):
            holder, *trials = (climb(state, 2) for state in (holder, *trials))
    is_promising = holder.score > incumbent.score or problem.rows.size < FEW_ROWS * count
    trials += [holder] if is_promising and not _alike(holder, incumbent) else []
    is_new = not any(_alike(lopsided, other) for other in (incumbent, *trials))
    trials += [lopsided] if is_new and lopsided.purity.min() > 0.6 else []
    return [State(problem, trial.model) for trial in trials]


def _leaders(trials: list[State], holder: State, most: int, hope: float) -> list[State]:
    """The best few by score and by objective that differ, and are within `hope` of `holder`."""
    leaders = [holder]
    for measure in (attrgetter("score"), attrgetter("objective")):
        limit = len(leaders) + most
        for trial in sorted(trials, key=measure, reverse=True):
            hopeful = len(leaders) < limit and measure(trial) > measure(holder) - hope
            if hopeful and not any(_alike(trial, leader) for leader in leaders):
                leaders.append(trial)
    return leaders[1:]


def _alike(first: State, second: State) -> bool:
    apart = np.abs(first.at_rows.membership[:, None] - second.at_rows.membership).mean(axis=2)
    return bool(apart.min(axis=1).sum() < 0.04)

"""The last steps of EM, with the groups fixed: on the rows that are held, and then on all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.evidence import Moments
from unbraid.fitting.columns.table import Table

_MOST_STEPS, _MOST_PASSES = 40, 10  # Of the last EM: on rows that are held, and on all of many.
_SETTLED = 0.02  # In log likelihood: the step moved the weights by a fifth of their error.
_SLOWER = 4.0  # Than the weights alone would settle, since the atoms move with them.


def finished(state: State, table: Table) -> tuple[State, int, float]:
    """Once the groups' weights have settled. Also the steps taken, and the residual."""

    def on_all_rows(state: State) -> State:
        if table.sample.group is not None:
            whole = table.data(state.model.family, table.inside)
            return state.on(whole).stepped().on(state.problem.data)
        totals, stray_rows = np.zeros_like(state.model.atoms.forms), 0.0
        for rows, data in table.blocks(state.model):
            part = state.on(replace(data, counts=data.counts * table.is_inside[rows]))
            totals, stray_rows = totals + part.moments.sums, stray_rows + part.stray_rows
        return state.maximised(Moments(totals), stray_rows)

    stages: list[tuple[Callable[[State], State], int, float]] = [
        (State.stepped, _MOST_STEPS, state.problem.data.size)
    ]
    if len(state.problem.data) < len(table.inside):
        stages.append((on_all_rows, _MOST_PASSES, table.sample.size))
    steps, residual, rate = 0, 0.0, _rate(state)
    for step, most, size in stages:
        for _ in range(most):
            state.problem.tick()
            before, state, steps = state.model.weights, step(state), steps + 1
            change = (state.model.weights - before) ** 2 / np.maximum(before, 1 / size)
            if (residual := float(size * change.sum() / 2) * rate**2) < _SETTLED:
                break
    return state, steps, residual


def _rate(state: State) -> float:
    """The most that a step of EM may be of the last: by the information that overlap hides."""
    posterior, weights = state.posterior, state.model.weights
    hidden = ((1 - posterior.probabilities) * posterior.mass).sum(axis=1) / posterior.data.size
    return float(min(_SLOWER * np.max(hidden / (weights * (1 - weights) + 1e-12)), 1))

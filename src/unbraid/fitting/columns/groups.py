"""From a table to its groups: search on few rows, choose K on more, and finish on all."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unbraid.fitting.choice import RIVAL
from unbraid.fitting.columns.em import Problem, State
from unbraid.fitting.columns.evidence import Moments
from unbraid.fitting.columns.known import heeding
from unbraid.fitting.columns.missing import drawn, filled, pruned
from unbraid.fitting.columns.partitions import partitions
from unbraid.fitting.columns.reading import Role, readings
from unbraid.fitting.columns.scales import explored
from unbraid.fitting.columns.search import Search
from unbraid.fitting.columns.table import Table
from unbraid.model.data import Data
from unbraid.model.families.multivariate import Multivariate
from unbraid.options import MixtureOptions

_SEARCH_ROWS, _CHOICE_ROWS = 5000, 40_000
_CHOICE_ENTRIES = 2e7  # Rows times columns², which bounds the memory.
_MOST_PARTED = 8  # Densities whose valleys are looked at.
_MOST_STEPS, _MOST_PASSES = 40, 10  # Of the last EM: on rows that are held, and on all of many.
_SETTLED = 0.02  # In log likelihood: the step moved the weights by a fifth of their error.
_SLOWER = 4.0  # Than the weights alone would settle, since the atoms move with them.


@dataclass(frozen=True)
class ColumnsEstimate:
    state: State  # The final model, on the rows that K was chosen on.
    roles: list[Role]
    iterations: int
    residual: float  # The log likelihood that one more step's change of the weights would be worth.
    scores: dict[int, float]  # For each K, less the chosen one's.
    supported: int | None  # With K given, a smaller K that does better.


def estimate_columns(
    table: Table, options: MixtureOptions, tick: Callable[[], None]
) -> ColumnsEstimate:
    count, sample = options.n_components, table.sample
    found = readings(table, _SEARCH_ROWS, options, tick)

    def bare(family: Multivariate, most: int) -> Data:
        return replace(table.data(family, *table.draw(most)), label=None, subject=None)

    def problem(family: Multivariate) -> Problem:
        return Problem(filled(bare(family, _SEARCH_ROWS)), family, tick)

    search = explored(found.families, problem, count)
    search.refine()
    family, best = search.problem.family, search.best
    most = min(_CHOICE_ROWS, int(_CHOICE_ENTRIES / len(family.places) ** 2))
    if has_gaps := np.isnan((few := bare(family, _SEARCH_ROWS)).y).any():
        best = pruned(best.on(few), count or 1)
    if has_gaps or len(table.inside) > _SEARCH_ROWS:
        search = Search(Problem(drawn(bare(family, most), best.model), family, tick), count)
        search.resume(best)
    options_by_count = _options(search, count)
    pooled = {k: state for k, (_, state) in options_by_count.items()}
    state, data = pooled.get(count or next(iter(pooled))), table.data(family, *table.draw(most))
    scores = {k: score for k, (score, _) in options_by_count.items()}
    if state is None or sample.label is not None or sample.group is not None:
        state, scores = heeding(pooled, filled(data), len(sample.label_names), count), {}
    state, iterations, residual = _finished(state.on(data), table)
    scores = {k: score - scores[state.model.count] for k, score in scores.items()}
    fewer = [k for k, score in scores.items() if k < (count or 0) and score > 0]
    supported = fewer[0] if fewer else None
    return ColumnsEstimate(
        state, found.roles, iterations, residual, {} if count else scores, supported
    )


def _options(search: Search, count: int | None) -> dict[int, tuple[float, State]]:
    """For each K, the parted density with the highest evidence plus log prior; best first."""
    best: dict[int, tuple[float, State]] = {}
    ranked = search.ranked
    enough = [state for state in ranked[1:] if state.size >= (count or 1)]
    for state in [ranked[0], *enough[: _MOST_PARTED - 1]]:
        # Parting a density never raises its score above its evidence.
        scores = [score for k, (score, _) in best.items() if k == (count or k)]
        if scores and state.evidence < max(scores) - (0 if count else RIVAL):
            break
        for k, (groups, log_prior) in enumerate(partitions(state), 1):
            if k not in best or state.evidence + log_prior > best[k][0]:
                best[k] = state.evidence + log_prior, state.parted(groups)
    return dict(sorted(best.items(), key=lambda entry: -entry[1][0]))


def _finished(state: State, table: Table) -> tuple[State, int, float]:
    """EM with the groups fixed, until their weights settle. Also its steps and its residual."""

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

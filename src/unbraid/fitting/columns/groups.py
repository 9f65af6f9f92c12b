"""From a table to its groups: search on few rows, choose K on more, and finish on all."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unbraid.fitting.choice import RIVAL
from unbraid.fitting.columns.em import Problem, State
from unbraid.fitting.columns.finish import finished
from unbraid.fitting.columns.known import heeding
from unbraid.fitting.columns.missing import drawn, filled, pruned
from unbraid.fitting.columns.partitions import partitions
from unbraid.fitting.columns.readings import readings
from unbraid.fitting.columns.roles import Role, cast
from unbraid.fitting.columns.scales import explored
from unbraid.fitting.columns.search import Search
from unbraid.fitting.columns.table import Table
from unbraid.model.data import Data
from unbraid.model.families.multivariate import Multivariate
from unbraid.options import MAX_COMPONENTS, MixtureOptions

_SEARCH_ROWS, _CHOICE_ROWS = 5000, 40_000  # On which pieces are found, and then counted.
_CHOICE_ENTRIES = 2e7  # Rows times columns², which bounds the memory.
_MOST_PARTED = 8  # Densities whose valleys are looked at.

_ByCount = dict[int, tuple[float, State]]  # For each K, the best score and its parted density.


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
    is_guided = sample.label is not None or sample.group is not None
    alone = MixtureOptions(scale=options.scale, limits=(None, None))
    columns = cast(table.y[table.draw(_SEARCH_ROWS)[0]], alone, tick, is_guided=is_guided)
    most = min(_CHOICE_ROWS, int(_CHOICE_ENTRIES / len(columns.used) ** 2))
    search = _searched(table, readings(columns, alone, tick), most, options, tick)
    found = _normal(search) if options.shape == "normal" else _parted(search, count)
    found = dict(sorted(found.items(), key=lambda entry: -entry[1][0]))
    pooled = {k: state for k, (_, state) in found.items()}
    state = pooled.get(count or next(iter(pooled)))
    data = table.data(search.problem.family, *table.draw(most))
    if state is None or is_guided:
        state, found = heeding(pooled, filled(data), len(sample.label_names), options), {}
    state, iterations, residual = finished(state.on(data), table)
    scores = {k: score - found[state.model.count][0] for k, (score, _) in found.items()}
    supported = next((k for k, score in scores.items() if k < (count or 0) and score > 0), None)
    return ColumnsEstimate(
        state, columns.roles, iterations, residual, {} if count else scores, supported
    )


def _searched(
    table: Table,
    families: list[Multivariate],
    most: int,
    options: MixtureOptions,
    tick: Callable[[], None],
) -> Search:
    """Densities for the `most` rows on which K is chosen, without their labels and subjects."""

    def bare(family: Multivariate, rows: int) -> Data:
        return replace(table.data(family, *table.draw(rows)), label=None, subject=None)

    def problem(family: Multivariate) -> Problem:
        return Problem(filled(bare(family, _SEARCH_ROWS)), family, tick)

    search = explored(families, problem, options)
    search.refine()
    family, best = search.problem.family, search.best
    if has_gaps := np.isnan((few := bare(family, _SEARCH_ROWS)).y).any():
        best = pruned(best.on(few), search.count)
    if has_gaps or len(table.inside) > _SEARCH_ROWS:
        search = Search(Problem(drawn(bare(family, most), best.model), family, tick), options)
        search.resume(best)
    return search


def _parted(search: Search, count: int | None) -> _ByCount:
    """The score is the evidence plus the log prior of the parting."""
    best: _ByCount = {}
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
    return best


def _normal(search: Search) -> _ByCount:
    """One Gaussian cannot imitate two, so the evidence suffices."""
    states = (state for state in reversed(search.ranked) if state.size <= MAX_COMPONENTS)
    return {state.size: (state.evidence, state.parted(np.arange(state.size))) for state in states}

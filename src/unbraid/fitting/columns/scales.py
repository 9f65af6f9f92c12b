"""The choice of each column's scale, by the evidence of all columns together."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbraid.fitting.columns.em import Problem
from unbraid.fitting.columns.search import Search
from unbraid.fitting.recording import SCALE_ODDS
from unbraid.model.families.multivariate import Multivariate
from unbraid.options import MixtureOptions

_STEPS = 2  # Of EM, for the atoms to follow a column to its other scale.


def explored(
    families: list[Multivariate],
    problem: Callable[[Multivariate], Problem],
    options: MixtureOptions,
) -> Search:
    """A search under the better of the readings, or under a blend of them that is better still."""
    searches = [Search(problem(family), options) for family in families]
    for search in searches:
        search.explore()
    searches.sort(key=lambda search: -search.best.evidence - _lead(search.problem))
    state, (first, *others) = searches[0].best, (search.problem.family for search in searches)
    differing = [
        (c, column)
        for other in others
        for c, column in enumerate(other.columns)
        if column.scale != first.columns[c].scale
    ]
    for c, column in differing if len(differing) > 1 else ():
        columns = state.model.family.columns
        blend = problem(replace(first, columns=(*columns[:c], column, *columns[c + 1 :])))
        rivals = [
            each.start(state.mass, None, state.stray_rows).climbed(_STEPS)
            for each in (state.problem, blend)
        ]
        if np.argmax([rival.evidence + _lead(rival.problem) for rival in rivals]):
            state = rivals[1]
    if state.problem is searches[0].problem:
        return searches[0]
    search = Search(state.problem, options)
    search.explore()
    search.keep(state)
    return search


def _lead(problem: Problem) -> float:
    """What makes the evidence under one reading comparable: its Jacobian and its log prior."""
    curved = sum(column.scale.name != "linear" for column in problem.family.columns)
    return float(problem.data.counts @ problem.data.log_jacobian) - SCALE_ODDS * curved

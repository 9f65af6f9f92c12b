"""Groups in one column when labels or subjects say something of the rows' components."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.binning import MOST_ROWS, distinct, thinned
from unbraid.fitting.choice import Candidates
from unbraid.fitting.em import begin, climb, reshaped
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.finish import finished
from unbraid.fitting.frame import as_data
from unbraid.fitting.sample import ROWS_PER_COMPONENT, Sample
from unbraid.fitting.starts.curves import from_labels, heeding_labels, layers
from unbraid.fitting.state import Part, Problem, State, best
from unbraid.fitting.streaming import Stream
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.options import MAX_COMPONENTS, MixtureOptions

_SEARCH_ROWS = 10_000  # On which K and the starts are compared.
_POINT_WIDTH = 1e-4  # The least σ, so that repeated values do not drown all else.


def estimate_known(
    sample: Sample, pooled: dict[int, Model], options: MixtureOptions, tick: Callable[[], None]
) -> Estimate:
    """`pooled` holds fits to the rows alone, by their K, the best first."""
    first = next(iter(pooled.values()))
    stream = Stream.of(sample) if len(sample.y) > MOST_ROWS else None
    data = as_data(distinct(stream.drawn() if stream else sample), first.family)
    floor = max(first.noises[0].floor, _POINT_WIDTH)
    count, is_normal = options.n_components, options.shape == "normal"
    problem = Problem(thinned(data, _SEARCH_ROWS), first.family, floor, tick, is_normal=is_normal)
    least, found = count or max(len(sample.label_names), 1), Candidates()
    most = count or int(np.clip(data.size // (2 * ROWS_PER_COMPONENT), least, MAX_COMPONENTS))
    for k in range(least, most + 1):
        starts = _starts(problem.data, k, pooled.get(k))
        found.add(best(*(_shaped(climb(begin(problem, s, Part.NOISES), 2)) for s in starts)))
        if k > max(found.chosen.state.count, first.count - 1):
            break
    chosen = found.chosen
    state = replace(chosen.state, problem=replace(problem, data=data))
    state = state if data is problem.data else _shaped(state)
    estimate = (stream.finished if stream else finished)(state)
    return replace(estimate, scores={} if count else found.scores, unparted=chosen.unparted)


def _shaped(state: State) -> State:
    return climb(reshaped(state), 4)


def _starts(data: Data, count: int, pooled: Model | None) -> Iterator[Array]:
    if pooled is not None:
        bare = replace(data, label=None, subject=None)
        yield heeding_labels(data, pooled.posterior(bare).responsibilities)
    if data.label is not None and count > 1:
        yield from_labels(data, count)
    heights = [data.y]
    if data.subject is not None:  # Subjects in the order of their means, and of their variances.
        sizes, sums, squares = data.by_subject(data.counts * data.y ** np.arange(3)[:, None])
        heights = [
            (sums / sizes)[data.subject],
            (squares / sizes - (sums / sizes) ** 2)[data.subject],
        ]
    yield from (heeding_labels(data, layers(data, order, count)) for order in heights)

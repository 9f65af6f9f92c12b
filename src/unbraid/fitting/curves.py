"""Curves by likelihood: search on a sample, judge again on all the rows, and finish there."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbraid.fitting import counting
from unbraid.fitting.basis import moved, widened, with_knots
from unbraid.fitting.binning import MOST_ROWS, Guide, spread_points, thinned
from unbraid.fitting.choice import Candidate, Candidates
from unbraid.fitting.em import SEARCH_ORDERS, climb, reshaped, step
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.finish import finished
from unbraid.fitting.frame import Frame
from unbraid.fitting.framing import best_frame
from unbraid.fitting.moves.counts import from_far_rows
from unbraid.fitting.moves.parts import with_wanted_parts
from unbraid.fitting.moves.swaps import untangled
from unbraid.fitting.moves.zeros import with_extra_zeros
from unbraid.fitting.problems import problem_of
from unbraid.fitting.sample import Sample
from unbraid.fitting.search import grown_from, search
from unbraid.fitting.state import State
from unbraid.fitting.streaming import Stream
from unbraid.model.data import Data
from unbraid.options import RegressionOptions

_SEARCH_ROWS, _SEARCH_ROWS_PER_CURVE = 4000, 1000  # Enough to show where curves run.
# The knots for each tenfold of the rows above _FEWEST_ROWS, along one x and among covariates.
_KNOTS_PER_DECADE, _ADDITIVE_KNOTS_PER_DECADE, _FEWEST_ROWS = 10, 6, 25
_HOPE = 15.0  # A larger K within this of the best on a sample is judged again on all the rows.
_CELL_HEIGHT, _FEWEST_STRIPS = 0.06, 200  # Cells as fine as this suit up to
_CELL_ROWS = 300_000  # this many rows. Their bias must stay below the error, so they then shrink.


def estimate_curves(
    sample: Sample, frames: list[Frame], options: RegressionOptions, tick: Callable[[], None]
) -> tuple[Estimate, Frame]:
    """`sample` lies within the frames."""
    count, least = options.n_components, max(len(sample.label_names), 1)
    frame, sketches = best_frame(sample, frames, options, tick)
    is_streamed = len(sample.y) > MOST_ROWS and not frame.needs_cells(sample)
    stream = Stream.of(sample, frame.axes) if is_streamed else None
    data = frame.data(stream.drawn() if stream else sample)
    few = thinned(data, max(_SEARCH_ROWS, _SEARCH_ROWS_PER_CURVE * (count or 0)))
    problem = problem_of(frame, few, options, tick)
    if few is not data:  # Scores on different rows cannot be compared.
        sketches = {}
    if count:
        found = Candidates([Candidate.of(search(problem, count, sketches.get(count)))])
    else:
        found = counting.ascent(problem, least, sketches)
    chosen, scores = found.chosen, {} if count else found.scores
    supported = counting.supported_count(chosen, least) if count else None
    if few is not data and frame.needs_cells(sample):
        data = frame.data(sample, _guide(frame, chosen.state, data.size))
    knots = _knots(frame, sample.size)
    state = _carried(chosen.state, data, knots)
    if not count and few is not data:
        state, scores = _counted_again(state, found, scores, knots)
    if not count:
        state, scores = counting.with_parallel_curves(state, scores)
    estimate = (stream.finished if stream else finished)(with_extra_zeros(state))
    unparted = chosen.unparted[:1] if supported else []
    return replace(estimate, scores=scores, supported=supported, unparted=unparted), frame


def _knots(frame: Frame, rows: float) -> int:
    """For each spline, once the search is over. More rows show finer bends."""
    per_decade = _KNOTS_PER_DECADE if frame.is_ordered else _ADDITIVE_KNOTS_PER_DECADE
    return int(per_decade * np.log10(rows / _FEWEST_ROWS))


def _guide(frame: Frame, state: State, size: float) -> Guide:
    model = state.model
    assert model.curves is not None
    fineness = np.clip(size / _CELL_ROWS, 1, 50) ** 0.2
    strips = int(fineness * max(_FEWEST_STRIPS, 5 * state.problem.curve_terms[-1].size))
    edges = spread_points(frame.x_quantiles, strips + 1)
    # Three times the σ of the finest atom that has a share worth the name.
    finest = [
        min(a.sd, 3 * a.sigmas[a.masses > 0.05].min(initial=np.inf))
        for a in map(model.noise, range(model.count))
    ]
    scales = finest * state.posterior.spread.min(axis=1)
    return Guide(
        edges, model.curves.evaluate(edges), scales, _CELL_HEIGHT / fineness, 2 * frame.height
    )


def _carried(found: State, data: Data, knots: int) -> State:
    """The search's answer on all the rows, which may show what a sample could not."""
    is_new = data is not found.problem.data
    state = with_knots(moved(found, replace(found.problem, data=data)) if is_new else found, knots)
    state = reshaped(state if state is found else step(state, SEARCH_ORDERS))
    if is_new:
        return with_wanted_parts(untangled(widened(climb(state, 1)), hopeful=False))
    return state if (wider := widened(state)) is state else untangled(wider)


def _counted_again(
    state: State, found: Candidates, scores: dict[int, float], knots: int
) -> tuple[State, dict[int, float]]:
    """All the rows may bear out a curve that the sample only hinted at, or left as strays."""
    again = Candidates()
    again.add(state)
    larger = found.best_with(state.count + 1)
    if larger and not larger.unparted and scores[state.count + 1] > -_HOPE:
        again.add(_carried(larger.state, state.problem.data, knots))
    while (start := from_far_rows(leader := again.chosen.state)) is not None:
        if again.add(grown_from(leader, start)) is not again.chosen:
            break
    lead = again.scores[state.count]
    return again.chosen.state, {k: score + lead for k, score in scores.items()} | again.scores

"""Curves by likelihood: search on a sample, judge again on all the rows, and finish there."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbraid.fitting import counting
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
from unbraid.fitting.search import grown_from, moved, search, widened, with_basis
from unbraid.fitting.state import Problem, State
from unbraid.fitting.streaming import Stream
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.options import RegressionOptions

_SEARCH_ROWS, _SEARCH_ROWS_PER_CURVE = 4000, 1000
_ADDITIVE_KNOTS = 14  # For each of several covariates, once the search is over.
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
    state = chosen.state
    if few is not data:
        data = (
            frame.data(sample, _guide(frame, state, data.size))
            if frame.needs_cells(sample)
            else data
        )
        knots = int(6 * np.log10(sample.size) + 14) if frame.is_ordered else 0
        state = _on_all_rows(state, with_basis(replace(state.problem, data=data), knots))
        if not count:
            state, scores = _counted_again(state, found, scores)
    if not count:
        state, scores = counting.with_parallel_curves(state, scores)
    if not frame.is_ordered:
        knots = _ADDITIVE_KNOTS + int(4 * np.log10(sample.size / _SEARCH_ROWS + 1))
        state = climb(moved(state, with_basis(state.problem, min(knots, int(data.size) // 50))), 1)
        state = untangled(state, hopeful=False)
    if (wider := widened(state)) is not state:
        state = untangled(wider)
    state, rounds, residual, totals = stream.finished(state) if stream else (*finished(state), None)
    state = state if stream else with_extra_zeros(state)

    def refit(rows: Data) -> Model:
        return climb(
            moved(state, replace(state.problem, data=rows, tick=lambda: None)), 2, orders=()
        ).model

    unparted = chosen.unparted[:1] if supported else []
    return Estimate(
        state, refit, rounds, residual, scores, supported, unparted, drawn=totals
    ), frame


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


def _on_all_rows(state: State, whole: Problem) -> State:
    """Carry the search's answer to all the rows, which may show what the sample could not."""
    state = widened(climb(reshaped(step(moved(state, whole), SEARCH_ORDERS)), 1))
    return with_wanted_parts(untangled(state, hopeful=False))


def _counted_again(
    state: State, found: Candidates, scores: dict[int, float]
) -> tuple[State, dict[int, float]]:
    """All the rows may bear out a curve that the sample only hinted at, or left as strays."""
    again = Candidates()
    again.add(state)
    larger = found.best_with(state.count + 1)
    if larger and not larger.unparted and scores[state.count + 1] > -_HOPE:
        again.add(_on_all_rows(larger.state, state.problem))
    while (start := from_far_rows(leader := again.chosen.state)) is not None:
        if again.add(grown_from(leader, start)) is not again.chosen:
            break
    lead = again.scores[state.count]
    return again.chosen.state, {k: score + lead for k, score in scores.items()} | again.scores

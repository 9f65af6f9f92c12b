"""`method="likelihood"`: search on a sample, finish on all rows, and measure the uncertainty."""

from dataclasses import replace

import numpy as np

from unbraid.core.progress import Progress
from unbraid.core.regression.estimate import CurveEstimate
from unbraid.core.regression.gather import Columns, Guide, gather, needs_cells
from unbraid.core.regression.likelihood.climb import climb, reshape
from unbraid.core.regression.likelihood.count import choose_count, with_count
from unbraid.core.regression.likelihood.export import estimate_of
from unbraid.core.regression.likelihood.model import Problem, State
from unbraid.core.regression.likelihood.parts import Allowed, add_parts
from unbraid.core.regression.likelihood.polish import polish
from unbraid.core.regression.likelihood.search import moved, widened
from unbraid.core.regression.likelihood.swaps import close_calls, untangle
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.regression.splines import Design
from unbraid.core.sample import Sample
from unbraid.options import RegressionOptions

_SEARCH_ROWS = 4000


def estimate_by_likelihood(
    sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> tuple[CurveEstimate, State]:
    rows = gather(sample, frame)
    floor = max(frame.floor, (options.sigma or 0) / frame.y_scale)
    few = rows.thinned(max(_SEARCH_ROWS, 1000 * (options.n_components or 0)))
    size = int(np.clip(few.size // 6, 10, 30))
    problem = Problem(few, frame, size, floor, lambda: progress("searching", 0.1))

    def allowed(count: int) -> Allowed:
        return Allowed.of(options, count, few.size)

    count, least = options.n_components, max(len(sample.label_names), 1)
    choice = (
        with_count(problem, allowed, count, least)
        if count
        else choose_count(problem, allowed, least)
    )
    state = choice.state
    if few is not rows:
        rows = gather(sample, frame, _guide(state, rows.size)) if needs_cells(sample) else rows
        state = _on_all_rows(state, rows, allowed(state.model.count), progress)
    if (wider := widened(state)) is not state:
        state = untangle(wider)
    calls = _close_calls(state) if few is rows else []
    state, convergence = polish(state)
    progress("measuring uncertainty", 0.9)
    estimate = replace(
        estimate_of(state, options, convergence),
        candidates=choice.candidates,
        needless_pair=choice.needless,
        rival_count=choice.rival,
        close_calls=calls,
    )
    return estimate, state


def _close_calls(state: State) -> list[tuple[set[int], float, float]]:
    x = state.problem.frame.original_x(state.problem.rows.x)
    return [
        (set(swap.pair), x[cut], odds)
        for swap, odds in close_calls(state)
        for cut in (swap.start, swap.stop)
        if cut < len(x)
    ]


def _guide(state: State, size: float) -> Guide:
    fineness = np.clip(size / 300_000, 1, 50) ** 0.2  # The cells' bias must stay below the error.
    model, noise = state.model, state.model.noise
    columns = Columns(state.problem.frame, int(fineness * max(200, 5 * state.problem.size)))
    heights = Design(state.problem.fine.basis, columns.edges).evaluate(model.curves.coefficients)
    finest = np.where(noise.masses > 0.05, noise.sigmas, np.inf).min(axis=1)
    scales = np.minimum(noise.sds, 3 * finest) * state.at_rows.spread.min(axis=1)
    return Guide(columns, heights, scales * np.ones(model.count), 0.06 / fineness)


def _on_all_rows(state: State, rows: Rows, allowed: Allowed, progress: Progress) -> State:
    """Carry the search's answer to all rows, which may show what the sample could not."""
    size = max(state.problem.size, int(6 * np.log10(rows.size) + 16))
    problem = replace(state.problem, rows=rows, size=size, tick=lambda: progress("refining", 0.6))
    state = widened(climb(reshape(climb(moved(state, problem), 1)), 1))
    return add_parts(untangle(state, least=-3), allowed)

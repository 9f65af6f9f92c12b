"""The choice among frames, by the score of a sketch as a density of y in its own units."""

from collections.abc import Callable

import numpy as np

from unbraid.fitting.em import begin, climb, reshaped
from unbraid.fitting.frame import Frame
from unbraid.fitting.problems import problem_of
from unbraid.fitting.sample import Sample
from unbraid.fitting.search import first_sketch
from unbraid.fitting.state import State, best
from unbraid.model.families import Continuous
from unbraid.model.shape import LOG_ROOT_TAU
from unbraid.options import RegressionOptions

_ROWS = 1000  # On which frames are compared.
_HOPE = 15.0  # What a start of its own may gain for a frame that the leader's division suits.


def best_frame(
    sample: Sample, frames: list[Frame], options: RegressionOptions, tick: Callable[[], None]
) -> tuple[Frame, dict[int, State]]:
    """And its sketches by K, if they are of all the rows."""
    if len(frames) == 1:
        return frames[0], {}
    few, least = sample.subsample(_ROWS), max(len(sample.label_names), 1)
    counts = [options.n_components] if options.n_components else [least, least + 1]

    def score(frame: Frame, state: State) -> float:
        data = state.problem.data
        total = state.score + data.counts @ data.log_jacobian + _pile_widths(frame, few)
        return float(total + frame.reading.log_prior * few.size / sample.size)

    chosen, sketches = frames[0], dict[int, State]()
    # Counts come first: they assume the most, so they are the easiest to beat.
    for frame in sorted(frames, key=lambda frame: isinstance(frame.family, Continuous)):
        problem, own = problem_of(frame, frame.data(few), options, tick), {}
        leader = best(*sketches.values()) if sketches else None
        piles = leader and leader.problem.piles
        # A division in which a pile is a curve says nothing of a frame in which it is a limit.
        is_alike = frame.reading.points == chosen.reading.points or not piles
        if leader and is_alike and len(leader.problem.data) == len(problem.data):
            start = begin(
                problem, leader.posterior.responsibilities, leader.parts & problem.allowed
            )
            trial = climb(start, 1)
            # Where Gaussian noise suits the leader, a shape could at best make up for the frame.
            is_plain = all(noise.is_gaussian for noise in leader.model.noises)
            own[leader.count] = trial = trial if is_plain else reshaped(trial)
            if score(frame, trial) < score(chosen, leader) - _HOPE:
                continue
        for count in counts:
            sketch = first_sketch(problem, count)
            own[count] = (
                best(sketch, climb(own[count], 2, sketch.evidence)) if count in own else sketch
            )
        if not leader or score(frame, best(*own.values())) > score(chosen, leader):
            chosen, sketches = frame, own
    return chosen, sketches if few is sample else {}


def _pile_widths(frame: Frame, sample: Sample) -> float:
    """What turns the piles' log densities into log probabilities, as they have at a limit."""
    family, points = frame.family, np.array(frame.reading.points)
    piles = sample.select(np.isin(sample.y, points[np.isfinite(family.scale.forward(points))]))
    if isinstance(family, Continuous):
        widths = np.maximum(family.step, frame.floor * np.exp(LOG_ROOT_TAU) / family.slope(piles.y))
        logs = np.log(widths) * (1 if piles.counts is None else piles.counts)
        # A pile's curve is known, so it owes no Occam factor for its level and slope.
        return float(logs.sum() + (np.log(piles.size / frame.floor**2) if len(logs) else 0))
    return 0.0

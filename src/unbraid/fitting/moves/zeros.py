"""Extra zeros: a curve of counts may be no rate at all.

A rate that only a few rows speak of pays for a level and a slope, and follows stray ones.
"""

from dataclasses import replace

import numpy as np

from unbraid.fitting.em import step, with_parts
from unbraid.fitting.state import Part, State

_RARE = 0.1  # The mean count below which a curve is tried as zeros alone.
_NOTHING = -30.0  # The log rate, or log odds, that stands for none.
_STEPS = 3  # Of EM, before the trial is judged.


def with_extra_zeros(state: State) -> State:
    """With its lowest curve as zeros alone, if that is likelier."""
    data, family, mass = state.problem.data, state.model.family, state.posterior.mass
    if data.events is None or Part.NOISES not in state.problem.possible(state.count):
        return state
    means = mass @ data.events / (mass.sum(axis=1) + 1e-9)
    if means[k := int(np.argmin(means))] > _RARE:
        return state
    trial = with_parts(state, state.parts | Part.NOISES)
    noises = list(trial.model.noises)
    noises[k] = noises[k].shifted((_NOTHING - family.centre) / family.unit - noises[k].atoms.mean)
    trial = replace(trial, model=replace(trial.model, noises=tuple(noises)))
    for _ in range(_STEPS):
        trial = step(trial)
    # Its noise is fixed, so it is no optional part, and the evidence alone decides.
    return trial if trial.evidence > state.evidence else state

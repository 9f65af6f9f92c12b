"""Moving stretches of one curve up or down, to where the other curves leave rows unexplained.

With several peaks in the noise, a curve can settle one peak away from its place.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting.binning import drawn_rows
from unbraid.fitting.em import SEARCH_ORDERS, climb
from unbraid.fitting.scoring import Strips
from unbraid.fitting.solve import solve
from unbraid.fitting.state import State

_ROWS_PER_CURVE, _ROWS_PER_WINDOW, _MOST_WINDOWS = 400, 12, 30  # A route need only be rough.
_OFFSETS = np.arange(-14, 15) * 0.45  # In standard deviations of the noise.
_TABLE = np.linspace(-10, 10, 801)  # Where its density is looked up, in the same units.
_STEP_COST = 0.35  # Of each change by one offset between windows.
_CHANCE = 5.0  # A route may gain this much by following the noise alone.
_MOVED = 1.0  # A route that stays within this offset is the same curve.
_LEAST_STRAYS = 0.01  # So that no single row decides a window.
_ROUNDS = 4  # Of EM, before a trial is judged.


def rerouted(state: State) -> Iterator[State]:
    """Refitted models with one curve on its best route, the most promising first."""
    model, data, whole = state.model, state.problem.data, state.posterior
    assert data.x is not None and model.curves is not None
    rows = drawn_rows(data, _ROWS_PER_CURVE * model.count)
    windows = min(_MOST_WINDOWS, len(rows) // _ROWS_PER_WINDOW + 1)
    starts = np.arange(windows) * len(rows) // windows
    sds, weights = whole.sds[:, rows], np.broadcast_to(whole.weights, whole.mass.shape)[:, rows]
    z = (data.y[rows] - whole.means[:, rows]) / sds
    joints = []  # For each curve (offsets, rows): its weighted density if it were moved so far.
    for k, noise in enumerate(whole.densities_at(len(data) // 2)):
        table = noise.sd * np.exp(noise.log_pdf(noise.mean + noise.sd * _TABLE))
        cells = (z[k] - _OFFSETS[:, None] - _TABLE[0]) / (_TABLE[1] - _TABLE[0]) + 0.5
        joints.append(table.take(cells.astype(np.intp), mode="clip") * (weights[k] / sds[k]))
    middle, routes = len(_OFFSETS) // 2, []
    total = sum(joint[middle] for joint in joints) + max(model.stray_weight, _LEAST_STRAYS)
    for k, joint in enumerate(joints):
        logs = np.log((joint + (total - joint[middle])).astype(np.float32))
        sums = np.add.reduceat(logs, starts, axis=1).T
        gain, path = _viterbi(sums - sums[:, [middle]])
        if gain > _CHANCE and np.abs(_OFFSETS[path]).max() > _MOVED:
            routes.append((gain, k, _OFFSETS[path]))
    centres = np.add.reduceat(data.x[rows], starts) / np.diff(starts, append=len(rows))
    for _, k, offsets in sorted(routes, key=lambda route: -route[0]):
        heights = whole.heights.copy()
        heights[k] += np.interp(data.x, centres, offsets) * whole.sds[k]
        information = data.counts * model.weights[:, None] / whole.sds**2
        quadratic = Strips.of(model.curves.terms, data).fitting(information, information * heights)
        prior = state.solutions["curves"].prior.tuned(quadratic, SEARCH_ORDERS, corners=True)
        coefficients = model.curves.coefficients.copy()
        coefficients[k] = solve(quadratic, prior).coefficients[k]
        curves = replace(model.curves, coefficients=coefficients)
        yield climb(replace(state, model=replace(model, curves=curves)), _ROUNDS, state.evidence)


def _viterbi(gains: Array) -> tuple[float, Indices]:
    """The best offset for each window, when changing it costs, and the gain of that route."""
    steps = np.arange(gains.shape[1])
    moves = -_STEP_COST * np.abs(steps[:, None] - steps)
    totals = [gains[0] + moves[len(steps) // 2] / 2]
    for gain in gains[1:]:
        totals.append(gain + (totals[-1] + moves).max(axis=1))
    totals[-1] += moves[len(steps) // 2] / 2
    path = [totals[-1].argmax()]
    for total in totals[-2::-1]:
        path.append((total + moves[path[-1]]).argmax())
    return float(totals[-1].max()), np.array(path[::-1])

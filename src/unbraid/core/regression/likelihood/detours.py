"""Other routes for a stretch of one or two curves, which neither EM nor a swap would find."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.core.regression.likelihood.climb import challenge
from unbraid.core.regression.likelihood.model import Model, State
from unbraid.core.regression.likelihood.scoring import curve_terms
from unbraid.core.regression.likelihood.smooth import Quadratic

_WINDOWS = 30
_OFFSETS = np.arange(-10, 11) * 0.45  # In noise standard deviations.
_TABLE = np.linspace(-8, 8, 641)
_STEP_COST = 0.35  # For each change of one offset between windows.
_NEAR = 3.5


def detours(state: State) -> Iterator[State]:
    """Refitted models that take another route somewhere."""
    for route in (without_spikes, _bridges, _shifts):
        for heights in route(state):
            yield challenge(state, _through(state, heights), patient=route is without_spikes)


def _through(state: State, heights: Array) -> Model:
    """The model with smooth curves through `heights` (K, n), which bridge any NaN."""
    design = state.problem.fine
    weights = curve_terms(state)[0].mean(axis=1, keepdims=True) * np.isfinite(heights)
    quadratic = Quadratic(design.gram(weights), design.project(weights * np.nan_to_num(heights)))
    return replace(state.model, curves=state.model.curves.fitted(quadratic, tune=True))


def without_spikes(state: State) -> list[Array]:
    """Heights with NaN for a spike: a stretch where a curve bends far more than elsewhere."""
    sites, x = state.problem.fine.basis.sites, state.problem.rows.x
    at, model, found = state.at_rows, state.model, []
    bends = np.abs(np.diff(model.curves.coefficients, 2))
    usual = np.maximum(5 * np.median(bends, axis=1), 1.2 * state.sds.mean(axis=1))
    for k in np.flatnonzero(bends.max(axis=1) > usual):
        sharp = bends[k] > max(0.2 * bends[k].max(), 0.5 * usual[k])
        near = np.convolve(sharp, np.ones(3))
        kept = (np.interp(x, sites, near) == 0) & (state.telling[k] > 0.3)
        if kept.sum() > 1:
            found.append(at.heights.copy())
            found[-1][k, ~kept] = np.nan
    return found


def _bridges(state: State) -> list[Array]:
    """Heights with one curve drawn through the rows that are clearly its own, and no others.

    A light curve can follow a heavier one for a stretch, where nothing pulls it back.
    """
    design, at, curves = state.problem.fine, state.at_rows, state.model.curves
    information, pull = (terms * state.telling**6 for terms in curve_terms(state))
    quadratic = Quadratic(design.gram(information), design.project(pull + information * at.heights))
    bridged = design.evaluate(curves.fitted(quadratic, tune=True).coefficients)
    moved = np.quantile(np.abs(bridged - at.heights) / state.sds, 0.98, axis=1)
    which = np.arange(len(moved))[:, None]
    return [np.where(which == k, bridged, at.heights) for k in np.argsort(-moved) if moved[k] > 1]


def _shifts(state: State) -> list[Array]:
    """Heights with one curve moved, or two near ones moved against each other, where that pays."""
    at, model = state.at_rows, state.model
    scan = _Scan(state)
    found = [
        scan.best_path([k], np.ones(1), np.arange(len(scan.window))) for k in range(model.count)
    ]
    for j, k in combinations(range(model.count), 2):
        near = np.flatnonzero(
            np.abs(at.heights[j] - at.heights[k])[scan.rows] < _NEAR * scan.unit[j]
        )
        if len(near) > 10:
            shares = np.array([model.weights[k], -model.weights[j]])
            found.append(scan.best_path([j, k], shares / np.abs(shares).sum(), near))
    found.sort(key=lambda path: -path[0])
    return [at.heights + shift for gain, shift in found[: model.count] if gain > 0]


class _Scan:
    """The likelihood of each window of x when curves are moved by each of a few offsets."""

    def __init__(self, state: State) -> None:
        at, noise, rows = state.at_rows, state.model.noise, state.problem.rows
        self.state, self.rows = state, rows.draw(500 * state.model.count)
        self.counts = rows.size / len(self.rows)
        self.windows = min(_WINDOWS, len(self.rows) // 12 + 1)
        self.window = np.arange(len(self.rows)) * self.windows // len(self.rows)

        def at_rows(values: Array) -> Array:
            return np.broadcast_to(values, at.heights.shape)[:, self.rows].astype(np.float32)

        sds = noise.sds[:, None]
        self.unit, self.z = at_rows(at.spread * sds), at_rows(at.residuals / sds)
        self.scale = at_rows(at.weights / at.spread)
        tables = noise.evaluate(_TABLE * sds)[0].astype(np.float32)
        self.tables = np.broadcast_to(tables, (len(self.z), len(_TABLE)))
        self.joint = np.array([self._joint(k, z, slice(None)) for k, z in enumerate(self.z)])
        self.stray = at_rows(state.problem.background * max(state.model.stray_weight, 0.01))[0]

    def _joint(self, k: int, z: Array, rows: Indices | slice) -> Array:
        cell = np.clip(
            (z - float(_TABLE[0])) / float(_TABLE[1] - _TABLE[0]) + 0.5, 0, len(_TABLE) - 1
        )
        return np.asarray(self.tables[k].take(cell.astype(np.int32)) * self.scale[k, rows])

    def best_path(self, curves: list[int], shares: Array, rows: Indices) -> tuple[float, Array]:
        """The gain and the (K, n) shift of the best offsets; no gain if they are all small."""
        unit = self.unit[curves].max(axis=0)
        total = self.stray[rows] + np.delete(self.joint, curves, axis=0)[:, rows].sum(axis=0)
        for k, share in zip(curves, shares, strict=True):
            moves = (share * _OFFSETS[:, None]).astype(np.float32) * (unit / self.unit[k])[rows]
            total = total + self._joint(k, self.z[k, rows] - moves, rows)
        used, starts = np.unique(self.window[rows], return_index=True)
        gains = np.full((self.windows, len(_OFFSETS)), -np.abs(_OFFSETS))
        sums = np.add.reduceat(np.log(total), starts, axis=1).T
        gains[used] = sums - sums[:, _OFFSETS == 0]
        gain, path = _viterbi(gains)
        if np.sort(np.abs(_OFFSETS[path]))[-1] < 1.2:
            return 0.0, np.zeros(1)
        x = self.state.problem.rows.x
        centres = np.bincount(self.window, x[self.rows]) / np.bincount(self.window)
        offsets = np.interp(x, centres, _OFFSETS[path]) * np.interp(x, x[self.rows], unit)
        shift = np.zeros((len(self.z), len(x)))
        shift[curves] = shares[:, None] * offsets
        return gain - 2, shift


def _viterbi(gains: Array) -> tuple[float, Indices]:
    """The best offset for each window, when changing it costs."""
    steps = np.arange(gains.shape[1])
    moves = -_STEP_COST * np.abs(steps[:, None] - steps)
    totals = [gains[0] + 0.5 * moves[len(steps) // 2]]
    for gain in gains[1:]:
        totals.append(gain + (totals[-1] + moves).max(axis=1))
    totals[-1] += 0.5 * moves[len(steps) // 2]
    path = [totals[-1].argmax()]
    for total in totals[-2::-1]:
        path.append((total + moves[path[-1]]).argmax())
    return float(totals[-1].max()), np.array(path[::-1])

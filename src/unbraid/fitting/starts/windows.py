"""The main start: K straight pieces in each of many narrow windows of x, then linked up.

Like the paper's estimator it solves for the curves locally, so a mistake stays in its window,
where the neighbours' answers and a few fresh guesses can mend it. All windows are fitted at once:
lines are (guesses, windows, K, 2) levels and slopes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array, Indices
from unbraid.fitting.binning import drawn_rows
from unbraid.model.data import Data

_ROWS_PER_CURVE = 450  # More would add time, and windows that are no straighter.
_ROWS_PER_LINE = 18  # In a window: a light curve still has a few.
_MOST_WINDOWS = 28  # In which even a wavy curve is nearly straight.
_SLOPE_PRECISION = 3.0  # Of the prior on the rise across a window.
_FIRST_STEPS, _LATER_STEPS = 5, 3  # Of EM from each guess.
_JUMP_FREEDOM, _JUMP_SAY = 8.0, 1.5  # Of the Student's prior on a jump between windows.
_TURN_SAY, _WEIGHT_SAY = 0.03, 0.15  # In linking, beside the say of a jump.
_MEMORY = 4  # The windows whose weights a link recalls.


@dataclass(frozen=True)
class _Windows:
    centres: Array  # (windows,)
    widths: Array
    x: Array  # (windows, rows), from the centre, in widths.
    y: Array
    floor: float
    stray: float  # The background's density.

    @classmethod
    def of(
        cls, data: Data, count: int, floor: float, stray: float, rng: np.random.Generator
    ) -> Self:
        """Windows with equally many rows, each sharing half of them with the next."""
        assert data.x is not None
        drawn = rng.permutation(drawn_rows(data, _ROWS_PER_CURVE * count))
        drawn = drawn[np.argsort(data.x[drawn], kind="stable")]  # Tied x in no order of y.
        total = len(drawn)
        length = min(max(_ROWS_PER_LINE * count, 2 * total // (_MOST_WINDOWS + 1)), total)
        starts = np.linspace(0, total - length, round(2 * total / length) - 1).astype(np.intp)
        members = drawn[starts[:, None] + np.arange(length)]
        x = data.x[members]
        centres, widths = x.mean(axis=1), np.maximum(np.ptp(x, axis=1), length / total / 5)
        x = (x - centres[:, None]) / widths[:, None]
        return cls(centres, widths, x, data.y[members], floor, stray)

    @cached_property
    def terms(self) -> Array:
        x, y = self.x, self.y
        return np.stack([np.ones_like(x), x, x * x, y, x * y, y * y], axis=2)

    def residuals(self, lines: Array) -> Array:
        return np.asarray(self.y[:, None] - lines @ self.terms[..., :2].mT)

    def improve(
        self, lines: Array, variance: Array, steps: int, neighbours: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """EM from each guess; each window's best lines, with their weights and variance.

        A line that continues none of the `neighbours`' lines counts against its guess.
        """
        length, weights = self.x.shape[1], np.full(lines.shape[:3], 1 / lines.shape[2])
        variance = np.broadcast_to(variance, lines.shape[:2])[..., None]
        for step in range(steps + 1):
            joint = self.residuals(lines).astype(np.float32) ** 2
            joint *= (-0.5 / variance).astype(np.float32)[..., None]
            joint = np.exp(np.maximum(joint, -40, out=joint), out=joint)
            joint *= (weights / np.sqrt(2 * np.pi * variance)).astype(np.float32)[..., None]
            total = joint.sum(axis=2, keepdims=True) + self.stray
            if step == steps:
                break
            n, sx, sxx, sy, sxy, syy = ((joint / total) @ self.terms).transpose(3, 0, 1, 2)
            n = n + 1e-9
            slopes = (sxy - sx * sy / n) / (sxx - sx * sx / n + _SLOPE_PRECISION * variance)
            levels = (sy - slopes * sx) / n
            lines = np.stack([levels, slopes], axis=3)
            squares = (syy - levels * sy - slopes * sxy).sum(axis=2, keepdims=True)
            spare = np.maximum(n.sum(axis=2, keepdims=True) - 2 * n.shape[2], length / 3)
            variance = np.maximum(squares / spare, self.floor**2)
            weights = (n + 1) / (n + 1).sum(axis=2, keepdims=True)
        priors = np.log(weights) - _SLOPE_PRECISION * lines[..., 1] ** 2 / 2
        if neighbours is not None:
            jumps = (lines[..., None, 0] - neighbours[:, None, :, None, :, 0]) ** 2
            unmatched = (jumps.min(axis=3) + jumps.min(axis=4)) / variance
            priors -= _JUMP_SAY * np.log1p(unmatched / _JUMP_FREEDOM).sum(axis=0)
        best = (np.log(total).sum(axis=(2, 3)) + priors.sum(axis=2)).argmax(axis=0)
        windows = np.arange(len(best))
        return lines[best, windows], weights[best, windows], variance[best, windows, 0]

    def carried(self, lines: Array, shift: int) -> Array:
        """The lines of the window `shift` places on, continued into each window."""
        source = np.clip(np.arange(len(lines)) + shift, 0, len(lines) - 1)
        slopes = lines[source, :, 1] / self.widths[source, None]
        levels = lines[source, :, 0] + slopes * (self.centres - self.centres[source])[:, None]
        return np.stack([levels, slopes * self.widths[:, None]], axis=2)

    def through_a_misfit(self, lines: Array, slopes: Array, rng: np.random.Generator) -> Array:
        """(guesses, windows, 1, 2) a line through a row that is likely far from all `lines`."""
        distances = np.abs(self.residuals(lines)).min(axis=2)
        row = (distances**2 * rng.random(distances.shape) ** 3).argmax(axis=2)
        windows = np.arange(len(self.x))
        levels = self.y[windows, row] - slopes * self.x[windows, row]
        return np.stack([levels, np.broadcast_to(slopes, levels.shape)], axis=2)[:, :, None]


def linked_lines(data: Data, count: int, floor: float, stray: float) -> Array:
    """Membership (K, n) of the rows in K linked curves, beside strays of the density `stray`."""
    assert data.x is not None
    rng = np.random.default_rng(0)
    windows = _Windows.of(data, count, floor, stray, rng)
    lines, weights, variance = _fit_windows(windows, count, rng)
    for w in range(1, len(lines)):
        order = _link(windows, lines, weights, variance, w)
        lines[w], weights[w] = lines[w, order], weights[w, order]
    own = ((windows.centres[1:] + windows.centres[:-1]) / 2).searchsorted(data.x)
    offsets = (data.x - windows.centres[own]) / windows.widths[own]
    residuals = data.y - lines[own, :, 0].T - lines[own, :, 1].T * offsets
    joint = np.exp(np.maximum(-0.5 * residuals**2 / variance[own], -200))
    joint *= weights[own].T / np.sqrt(2 * np.pi * variance[own])
    return np.asarray(joint / (joint.sum(axis=0) + stray))


def _fit_windows(
    windows: _Windows, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """From layers and from lines through misfits; then from neighbours and with a line replaced."""
    x, y = windows.x, windows.y
    trend = (x * y).sum(axis=1) / ((x * x).sum(axis=1) + 0.1)
    level = y - trend[:, None] * x
    spread = level.std(axis=1) + windows.floor
    slopes = trend + np.array([0, 0, 1, -1])[:, None] * spread
    lines = np.stack(np.broadcast_arrays(np.median(level, axis=1), slopes), axis=2)[:, :, None]
    for _ in range(count):
        lines = np.concatenate([lines, windows.through_a_misfit(lines, slopes, rng)], axis=2)
    lines = lines[:, :, 1:]
    lines[0, :, :, 0] = np.quantile(level, (np.arange(count) + 0.5) / count, axis=1).T
    lines, weights, variance = windows.improve(lines, (spread / count / 2) ** 2, _FIRST_STEPS)
    for _ in range(count + 1):
        fresh = np.stack([lines, lines])
        slopes = lines[:, rng.integers(count), 1] + rng.normal(size=(2, len(lines))) * spread
        replaced = np.stack([weights.argmin(axis=1), rng.integers(count, size=len(lines))])
        added = windows.through_a_misfit(fresh, slopes, rng)
        np.put_along_axis(fresh, replaced[:, :, None, None], added, axis=2)
        guesses = np.stack([lines, windows.carried(lines, 1), windows.carried(lines, -1), *fresh])
        lines, weights, variance = windows.improve(
            guesses, 1.5 * variance, _LATER_STEPS, guesses[1:3]
        )
    return lines, weights, variance


def _link(windows: _Windows, lines: Array, weights: Array, variance: Array, w: int) -> Indices:
    """The order of window w's lines that best continues those before it."""
    pair = slice(w - 1, w + 1)
    slopes = lines[pair, :, 1] / windows.widths[pair, None]
    to_middle = windows.centres[pair].mean() - windows.centres[pair, None]
    jumps = np.subtract.outer(*(lines[pair, :, 0] + slopes * to_middle)) ** 2
    turns = (np.subtract.outer(*slopes) * windows.widths[pair].mean()) ** 2
    recalled = np.log(weights[max(w - _MEMORY, 0) : w].mean(axis=0))
    surprise = -np.outer(recalled, windows.x.shape[1] * weights[w])
    cost = (jumps + _TURN_SAY * turns) / variance[pair].mean() + _WEIGHT_SAY * surprise
    return np.asarray(linear_sum_assignment(cost)[1])

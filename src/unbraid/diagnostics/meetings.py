"""Where two curves meet, and how sure it is which piece continues which.

The paper identifies the labels through a meeting if the weights differ, or if the curves' slopes
do (section 4.1). Each gives log odds, and they add up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.special import expit

from unbraid.arrays import Array
from unbraid.fitting.moves.swaps import exchanged
from unbraid.model.model import Posterior

# Gaps, in standard deviations of the noise, at which two curves:
_MEET, _PART = 1.3, 2.5  # meet and part;
_SHARP_PART, _SHARP = 1.8, 6.0  # part, if the gap is this many standard errors;
_CROSSED = 0.7  # have crossed, near an end of the range;
_OPEN = 0.5  # may in truth be in contact, since smoothing opens a flat contact a little.
_CHANCE = 1.5  # Log odds that come by chance where the weights are equal, as they often are.
_DECISIVE = 12.0


@dataclass(frozen=True)
class Meeting:
    """Places are indices into the grid."""

    pair: tuple[int, int]
    start: int
    closest: int
    end: int
    crosses: bool
    confidence: float


@dataclass(frozen=True)
class Course:
    """Curves on a grid, on the scale of the link. Tables are (K, points)."""

    grid: Array
    means: Array
    sds: Array
    errors: Array  # 0 where they are not known.
    slope_errors: Array
    support: Array  # (K, 2)


def meetings(course: Course, posterior: Posterior) -> list[Meeting]:
    pairs = combinations(range(len(course.means)), 2)
    found = (meeting for pair in pairs for meeting in _of_pair(course, posterior, pair))
    return sorted(found, key=lambda meeting: meeting.closest)


def _of_pair(course: Course, posterior: Posterior, pair: tuple[int, int]) -> Iterator[Meeting]:
    both, grid = list(pair), course.grid
    gaps, sds = -np.diff(course.means[both], axis=0)[0], course.sds[both].mean(axis=0)
    errors, ratios = np.hypot(*course.errors[both]), np.abs(gaps) / sds
    ratios[1:][gaps[1:] * gaps[:-1] < 0] = 0
    shared = np.flatnonzero(
        (course.support[both, 0].max() <= grid) & (grid <= course.support[both, 1].min())
    )
    is_sharp = (errors > 0) & (np.abs(gaps) > _SHARP * errors)
    apart = shared[(ratios > np.where(is_sharp, _SHARP_PART, _PART))[shared]]
    if len(apart):  # Curves that cross near an end need not part as far again.
        ends = shared[[0, -1]]
        crossed = (gaps[ends] * gaps[apart[[0, -1]]] < 0) & (
            np.abs(gaps[ends]) > _SHARP / 2 * errors[ends]
        )
        apart = np.union1d(apart, ends[crossed & (ratios[ends] > _CROSSED)])
    for start, end in pairwise(apart.tolist()):
        if end > start + 1 and ratios[start:end].min() < _MEET:
            closest = start + int(ratios[start:end].argmin())
            odds = 0.0
            if errors.any():
                # χ² against contact, at the point where heights and slopes agree best.
                own = slice(start, end + 1)
                slopes = np.abs(np.gradient(gaps, grid))[own]
                slopes *= np.minimum(2 * slopes / slopes.max(), 1)  # Smoothing also steepens it.
                opening = np.maximum(np.abs(gaps) - _OPEN * sds, 0)[own] / errors[own]
                squares = (
                    opening**2 / 2 + (slopes / course.slope_errors[both].sum(axis=0)[own]) ** 2
                )
                odds = max(float(squares.min()) / 2 - 2, 0)
            if odds < _DECISIVE:
                odds += _odds_from_rows(posterior, pair, grid[closest])
            crosses = bool(gaps[start] * gaps[end] < 0)
            yield Meeting(pair, start, closest, end, crosses, float(expit(max(odds, 0))))


def _odds_from_rows(posterior: Posterior, pair: tuple[int, int], x: float) -> float:
    """What weights, noises, subjects and labels lose if the curves exchange either side of x."""
    model, data, losses = posterior.model, posterior.data, []
    assert data.x is not None
    tables = posterior.means, posterior.weights, posterior.spread, posterior.responsibilities
    for side in (data.x > x, data.x <= x):
        means, weights, spread, shares = (
            exchanged(np.broadcast_to(t, posterior.mass.shape), pair, side) for t in tables
        )
        if model.log_weights is None:
            draws = shares @ data.draws + 1e-9
            weights = (draws / draws.sum())[:, None]
        other = Posterior(model, data, means - spread * model.noise_moments[0], weights, spread)
        losses.append(posterior.log_likelihood - other.log_likelihood)
    return min(losses) - float(np.clip(min(losses), -_CHANCE, _CHANCE))

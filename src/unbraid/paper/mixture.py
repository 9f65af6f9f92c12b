"""The project-smooth-denoise estimator of a mixture (section 5.2), and the choice of its K."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from unbraid.arrays import Array
from unbraid.options import MAX_COMPONENTS, FitOptions
from unbraid.paper.denoise import Sets, Smoothed
from unbraid.paper.kernel import NEGLIGIBLE, Axis, Histogram
from unbraid.paper.project import Measure, choose_sigma, default_bandwidth, project

Progress = Callable[[str, float], None]  # Called with the stage and the share done.

_CELLS = 2**14  # Far finer than a lattice, and still quick to scan.
_DELTA_RATE = -0.2  # δ = σ (log n)^−0.2 is d_n^α with α = 0.4; Lemma 5.9 needs ⅓ < α < ½.
GAP_CHARGE = 4.5  # Log-likelihood that a gap must gain: that of three standard errors.
_PROBES = 9  # Boxes across a set or a gap: across a gap, each overlaps the next by three quarters.


@dataclass(frozen=True)
class Tuning:
    """What the paper takes as known. Passed back as options, these reproduce the estimate."""

    sigma: float
    bandwidth: float
    delta: float
    threshold: float
    bounds: tuple[float, float]


@dataclass(frozen=True)
class MixtureEstimate:
    weights: Array
    components: list[Measure]  # Ĝ(· | E_k), from the lowest to the highest.
    tuning: Tuning
    scores: dict[int, float]  # Log-likelihood for each K compared, less the best; best first.
    supported: int  # The most groups that the rows show.
    parted: bool  # False if the level set had under K parts, so that Ĝ was cut evenly.


def estimate_mixture(
    y: Array, counts: Array | None, resolution: float, options: FitOptions, progress: Progress
) -> MixtureEstimate:
    """Weights and components (Theorem 5.1). y has no strays, and is rounded to `resolution`."""
    progress("fitting", 0.0)
    axis = Axis.over(y, _CELLS, resolution)
    rows = Histogram.of(axis, np.bincount(axis.cell(y), counts, _CELLS))
    return decompose(rows, options.n_components, options)


def decompose(rows: Histogram, count: int | None, options: FitOptions) -> MixtureEstimate:
    """λ̂_k = Ĝ(E_k) and F̂_k = φ_σ * Ĝ(· | E_k) (17)."""
    sigma = options.sigma or choose_sigma(rows)
    bandwidth = options.bandwidth or default_bandwidth(rows, sigma)
    delta = options.delta or sigma * float(np.log1p(rows.size) ** _DELTA_RATE)
    bounds = options.bounds or (rows.axis.low, rows.axis.low + rows.axis.span)
    measure = project(rows, sigma, bandwidth, bounds)
    smoothed = Smoothed(measure, delta)
    scores, supported = _compare_counts(rows, smoothed, options.threshold)
    count = count or next(iter(scores))
    threshold = options.threshold or smoothed.choose_threshold(count, rows.size)
    if sets := smoothed.sets(threshold, count):
        shares = sets.shares(measure)
    else:  # Departure: K parts of equal mass, so that a fit has the K that was asked for.
        ends = np.linspace(0, 1, count + 1)[:, None]
        shares = np.diff(np.r_[0, measure.masses.cumsum()].clip(ends[:-1], ends[1:]))
    parts = [Measure.of(measure.atoms, masses) for masses in shares]
    tuning = Tuning(sigma, bandwidth, delta, threshold, bounds)
    return MixtureEstimate(shares.sum(axis=1), parts, tuning, scores, supported, bool(sets))


def ranked(scores: dict[int, float]) -> dict[int, float]:
    order = sorted(scores, key=lambda count: -scores[count])
    return {count: scores[count] - scores[order[0]] for count in order}


def _compare_counts(
    rows: Histogram, smoothed: Smoothed, threshold: float | None
) -> tuple[dict[int, float], int]:
    """Scores for K, which the paper takes as known, and the most groups that the rows show.

    K is the largest whose gaps the rows show and that has the separation (13): a further gap
    lies within a group. If none has it, every gap shown parts two groups, as in Lemma 5.9.
    """
    scores, supported, separated = {1: 0.0}, 1, 0
    for count in range(2, MAX_COMPONENTS + 1):
        sets = smoothed.sets(threshold or smoothed.choose_threshold(count, rows.size), count)
        gain = _weakest_gap(rows, sets, smoothed.delta) if sets else 0.0
        scores[count] = scores[count - 1] + gain - GAP_CHARGE
        if sets is None or gain <= GAP_CHARGE:
            break
        supported, separated = count, count if sets.gaps.min() > sets.diameter else separated
    if 0 < separated < supported:
        scores = {count: scores[count] for count in range(1, separated + 1)}
    return ranked(scores), supported


def _weakest_gap(rows: Histogram, sets: Sets, delta: float) -> float:
    """The least, over the gaps, of a log(2a / (a + b)) + b log(2b / (a + b)).

    That is the log-likelihood ratio of the a rows in a gap's emptiest box against the b rows in
    the fullest box of the lower set beside it. A box is half as wide as the gap, or 2δ.
    """
    bandwidths = np.maximum(sets.gaps / 4, delta)
    ends = np.array([sets.starts[:-1], sets.ends[:-1], sets.starts[1:], sets.ends[1:]])
    left, gap, right = rows.size * rows.shares(
        np.linspace(ends[:-1], ends[1:], _PROBES, axis=1), bandwidths
    )
    b = np.minimum(left.max(axis=0), right.max(axis=0)) + NEGLIGIBLE
    a = gap.min(axis=0).clip(0, b)
    return float(np.min(xlogy(a, 2 * a / (a + b)) + xlogy(b, 2 * b / (a + b))))

"""The project-smooth-denoise estimator of a mixture (section 5.2)."""

from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.core.paper import denoise
from unbraid.core.paper.project import choose_sigma, project
from unbraid.core.paper.tuning import Tuning
from unbraid.core.valleys import Valley, find_valleys, plausible, rank_counts
from unbraid.results.density import Density


@dataclass(frozen=True)
class MixtureEstimate:
    weights: Array
    components: list[Density]  # F̂_k, from the lowest to the highest.
    valleys: list[Valley]
    tuning: Tuning  # With every constant set.


def estimate_mixture(
    histogram: Histogram, floor: float, count: int | None, given: Tuning
) -> MixtureEstimate:
    """`count` groups, or as many as the valleys of Q̂ show. A chosen σ is at least `floor`."""
    sigma = given.sigma or choose_sigma(histogram, floor)
    bandwidth, delta = given.bandwidth or sigma, given.delta or sigma / 2
    bounds = given.bounds or (float(histogram.means[0]), float(histogram.means[-1]) + floor)
    measure = project(histogram, floor, sigma, bandwidth, bounds)
    valleys = find_valleys(measure, histogram)
    count = count or rank_counts(valleys)[0].n_components
    smoothed = denoise.smooth(measure, delta)
    threshold = given.threshold or denoise.choose_threshold(
        measure, smoothed, count, [valley.y for valley in plausible(valleys)[: count - 1]]
    )
    intervals = denoise.level_set(smoothed, threshold)
    if len(intervals) >= count:
        shares = _within(measure, denoise.boundaries(denoise.link(intervals, count)))
    if len(intervals) < count or not shares.any(axis=1).all():
        shares = _equal_shares(measure, count)
    weights, components = condition(measure, shares)
    tuning = Tuning(sigma, bandwidth, delta, threshold, bounds)
    return MixtureEstimate(weights, components, valleys, tuning)


def condition(measure: Density, shares: Array) -> tuple[Array, list[Density]]:
    """λ̂_k = Ĝ(E_k) and F̂_k = φ_σ * Ĝ(· | E_k) (17), from each atom's (K, atoms) mass in E_k."""
    weights = shares.sum(axis=1)
    return weights, [
        Density(atoms=measure.atoms[m > 0], masses=m[m > 0], sigmas=measure.sigmas[m > 0])
        for m in shares / weights[:, None]
    ]


def _within(measure: Density, boundaries: Array) -> Array:
    owners = boundaries.searchsorted(measure.atoms + 1e-6 * measure.sigmas)
    return np.asarray(measure.masses * (owners == np.arange(len(boundaries) + 1)[:, None]))


def _equal_shares(measure: Density, count: int) -> Array:
    """Departure: if the level set has under K pieces, Ĝ is cut into K parts of equal mass."""
    ends = np.linspace(0, 1, count + 1)[:, None]
    return np.asarray(np.diff(np.clip(np.r_[0, np.cumsum(measure.masses)], ends[:-1], ends[1:])))

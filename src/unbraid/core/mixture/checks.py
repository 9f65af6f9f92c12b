"""How well the groups are told apart, where one gives way to the next, and what to warn of."""

from itertools import combinations

import numpy as np

from unbraid.arrays import Array
from unbraid.core import warnings
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.problem import Problem
from unbraid.core.valleys import CLOSE
from unbraid.results.diagnostics import FitWarning, Separation
from unbraid.results.mixture import CutPoint

_ENOUGH_LABELS = 10  # In each of two groups, to show what they are however much they overlap.


def separation(estimate: GroupEstimate, problem: Problem) -> Separation | None:
    """Of the two groups that overlap most."""
    if len(estimate.weights) == 1:
        return None
    overlaps = _overlaps_in_y(estimate, problem)
    pair = list(_closest(estimate, overlaps))
    gap, spread = np.ptp(estimate.means[pair]), np.mean([estimate.components[k].sd for k in pair])
    return Separation(gap=gap * problem.cells.scale, ratio=gap / spread, overlap=overlaps.max())


def doubts(estimate: GroupEstimate, problem: Problem, *, chosen: bool) -> list[FitWarning]:
    """The warnings about the fit itself. Label j must stand for component j."""
    count, units = len(estimate.weights), problem.units
    if units is None:
        overlaps = _overlaps_in_y(estimate, problem)
    else:
        overlaps = _overlaps(units.posterior(estimate)[0], units.repeats)
        shown = np.bincount(units.labels + 1, units.repeats, count + 1)[1:] >= _ENOUGH_LABELS
        overlaps[np.ix_(shown, shown)] = 0
    pairs = [(j, k) for j, k in np.argwhere(np.triu(overlaps) > warnings.MOST_OVERLAP).tolist()]
    too_many = estimate.supported < count
    if too_many and not pairs:  # Some cut has no valley.
        pairs = [_closest(estimate, overlaps)]
    ranks = np.argsort(estimate.heaviest_first)
    reported = sorted(sorted([int(ranks[j]), int(ranks[k])]) for j, k in pairs)
    found = [warnings.not_separated(first, second) for first, second in reported]
    if too_many:
        found.append(warnings.fewer_components(count, estimate.supported))
    if chosen and (rivals := [c for c in estimate.candidates[1:] if c.score > -CLOSE]):
        found.append(warnings.uncertain_count(count, rivals[0].n_components))
    if not estimate.convergence.converged:
        found.append(warnings.not_converged())
    return found


def cut_points(estimate: GroupEstimate, y: Array, centre: float, scale: float) -> list[CutPoint]:
    """Where the likeliest group changes along the ascending points `y`, in the data's units."""
    likeliest, cuts = estimate.log_joint(y).argmax(axis=0), []
    for i in np.flatnonzero(np.diff(likeliest)):
        below, above = likeliest[i : i + 2].tolist()
        between = np.linspace(y[i], y[i + 1], 60)
        log_joint = estimate.log_joint(between)
        tie = np.interp(0, log_joint[above] - log_joint[below], between)
        cuts.append(CutPoint(y=centre + scale * tie, below=below, above=above))
    return cuts


def _overlaps_in_y(estimate: GroupEstimate, problem: Problem) -> Array:
    histogram = problem.histogram
    return _overlaps(estimate.memberships(histogram.means), histogram.counts)


def _overlaps(memberships: Array, counts: Array) -> Array:
    """(K, K) the share of the lighter group's rows that the other could equally claim."""
    common = np.minimum(memberships[:, None], memberships) @ counts
    sizes = np.diag(common) + 1e-12
    return np.asarray(common / np.minimum(sizes[:, None], sizes) * (1 - np.eye(len(sizes))))


def _closest(estimate: GroupEstimate, overlaps: Array) -> tuple[int, int]:
    """The pair with most overlap; among pairs with none, the one with the nearest means."""
    means, rounded = estimate.means, overlaps.round(6)
    pairs = combinations(range(len(means)), 2)
    return max(pairs, key=lambda pair: (rounded[pair], -abs(means[pair[0]] - means[pair[1]])))

"""The default method: fit one density, cut it into groups, and give each its simplest shape."""

from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.core.density import MAX_ATOMS, Histogram, grow_density
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.cells import PointMasses
from unbraid.core.mixture.oddities import find_spikes, find_strays
from unbraid.core.mixture.partition import partition, subset
from unbraid.core.mixture.simplify import cost_of_atom, fit_shapes, simplest_shape
from unbraid.core.valleys import (
    Valley,
    count_supported,
    find_valleys,
    in_order,
    least_rows,
    rank_counts,
)
from unbraid.results.density import Density

_SURE = 8.0  # A valley with more support needs no second look.


def estimate_groups(
    histogram: Histogram, floor: float, count: int | None, points: PointMasses | None = None
) -> GroupEstimate:
    """`count` groups, or as many as the valleys show. No σ falls below `floor`."""
    whole = _whole_density(histogram, floor, count or 1, points)
    density, kept = whole.density, whole.histogram
    valleys = _valleys(whole, floor)
    candidates = rank_counts(valleys)
    count = count or min(candidates[0].n_components, len(density.atoms))
    weights, components = partition(density, whole.spikes, valleys, count)
    fit = fit_shapes(weights, components, kept, floor)
    return replace(
        GroupEstimate.of(fit.shapes, fit.convergence),
        supported=count_supported(valleys),
        candidates=candidates,
        strays=max(histogram.size - kept.size, 0),
    )


def with_counts(histogram: Histogram, counts: Array) -> Histogram:
    """The same cells with other `counts`, less those that are now as good as empty."""
    counts = counts + 1e-12
    used = counts >= min(1e-3, 1e-4 * counts.max())
    return Histogram(histogram.means[used], counts[used], histogram.variances[used])


@dataclass(frozen=True)
class _Whole:
    """The density of all groups together."""

    density: Density
    spikes: Mask
    histogram: Histogram  # Without the strays.


def _whole_density(
    histogram: Histogram, floor: float, least: int, points: PointMasses | None
) -> _Whole:
    rest, counts = histogram, np.empty(0)
    if points is not None:
        rest = with_counts(histogram, histogram.counts * (1 - points.shares.sum(axis=0)))
        counts = points.shares @ histogram.counts
    least = max(least - len(counts), 1)
    fits = grow_density(rest, floor, cost=cost_of_atom(rest.size), least=least, most=2 * MAX_ATOMS)
    density = max(fits[least - 1 :], key=lambda fit: fit.score).density
    stray = find_strays(density, rest.size)
    stray &= (~stray).sum() >= least
    spikes = find_spikes(density, rest.size) & ~stray
    spikes &= (~spikes & ~stray).any()
    if points is not None:
        density = Density(
            atoms=np.r_[density.atoms, points.atoms],
            masses=np.r_[density.masses * rest.size, counts] / histogram.size,
            sigmas=np.r_[density.sigmas, points.sigmas],
        )
        stray, spikes = np.r_[stray, counts < 0], np.r_[spikes, counts > 0]
    return _Whole(subset(density, ~stray), spikes[~stray], _share(density, ~stray, histogram))


def _share(density: Density, atoms: Mask, histogram: Histogram) -> Histogram:
    """The rows that these atoms account for."""
    if atoms.all():
        return histogram
    logs = subset(density, atoms).log_pdf(histogram.means) - density.log_pdf(histogram.means)
    return with_counts(histogram, histogram.counts * np.exp(logs) * density.masses[atoms].sum())


def _valleys(whole: _Whole, floor: float) -> list[Valley]:
    """The valleys of the density without its spikes, and a stand-in for each spike."""
    size = whole.histogram.size
    smooth, rows = (
        subset(whole.density, ~whole.spikes),
        _share(whole.density, ~whole.spikes, whole.histogram),
    )
    valleys = _review(find_valleys(smooth, rows), smooth, rows, floor)
    for j in np.flatnonzero(whole.spikes).tolist():
        share = float(whole.density.masses[j])
        support = size * share - 4 * least_rows(size)
        valleys.append(Valley(float(whole.density.atoms[j]), 10.0, share, support, spike=j))
    return in_order(valleys)


def _review(
    valleys: list[Valley], density: Density, histogram: Histogram, floor: float
) -> list[Valley]:
    """Between the sure valleys, weigh the atoms against one smooth peak.

    If the peak wins, the valleys there are ripples. If the atoms win, that supports any valley
    that is deep, or that lies between plain Gaussians.
    """
    reviewed = [valley for valley in valleys if valley.support > _SURE]
    borders = sorted(valley.y for valley in reviewed)
    for stretch in range(len(borders) + 1):
        inside = np.searchsorted(borders, density.atoms) == stretch
        unsure = [v for v in valleys if v.support <= _SURE and bisect(borders, v.y) == stretch]
        masses = density.masses[inside]
        plain = len(unsure) == len(masses) - 1 and masses.min() > 0.1 * masses.sum()
        least = least_rows(histogram.size) / histogram.size
        likely = [v for v in unsure if v.depth > (0.05 if plain else 1.8) and v.share > least]
        if len(masses) < 2 or not (likely or any(v.support > -2 for v in unsure)):
            reviewed += unsure
            continue
        rows = histogram.size * masses.sum()
        own = subset(density, inside)
        others = histogram.size * density.pdf(histogram.means) - rows * own.pdf(histogram.means)
        lead = simplest_shape(own, rows, histogram, floor, np.maximum(others, 0))[1]
        for valley in unsure:
            support = (
                max(valley.support, min(lead - len(likely), 3))
                if valley in likely
                else valley.support
            )
            reviewed.append(replace(valley, support=min(support, lead) if lead < 0 else support))
    return reviewed

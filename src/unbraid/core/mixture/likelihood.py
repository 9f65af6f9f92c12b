"""The default method: outline one density, cut it into groups, and give each its simplest shape."""

from bisect import bisect
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import PointMasses
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.oddities import least_in_spike
from unbraid.core.mixture.outline import Outline, fit_outline, rows_of
from unbraid.core.mixture.partition import partition, subset
from unbraid.core.mixture.simplify import fit_shapes, haze, simplest_shape
from unbraid.core.valleys import (
    CLOSE,
    Valley,
    count_supported,
    find_valleys,
    in_order,
    least_rows,
    rank_counts,
    support_for,
)
from unbraid.results.density import Density

_SURE = 8.0  # A valley with more support needs no second look.
_REFUTED = -4.5  # A valley with less is in the atoms, but plainly not in the rows.
_MOST_CREDIT = 3.0
_DEEP, _FAINT = 1.8, 0.12  # Depths of a valley.
_SPIKE_DEPTH = 10.0  # A spike ranks below a clear gap, and above any valley with rows in it.


def estimate_groups(
    histogram: Histogram, floor: float, count: int | None, points: PointMasses | None = None
) -> GroupEstimate:
    """`count` groups, or as many as the valleys show. No σ falls below `floor`."""
    outline = fit_outline(histogram, floor, count or 1, points)
    valleys = _valleys(outline, floor, count)
    candidates = rank_counts(valleys)
    count = count or min(candidates[0].n_components, len(outline.spikes))
    weights, components = partition(outline.density, outline.spikes, valleys, count)
    fit = fit_shapes(weights, components, outline.histogram, floor)
    estimate = GroupEstimate.of(fit.shapes, fit.convergence)
    kept = outline.histogram
    log_joint = estimate.log_joint(kept.means)
    counts = kept.counts * (log_joint.max(axis=0) > np.log(haze(kept) / kept.size))
    rows = softmax(log_joint, axis=0) @ counts + 1e-9
    return replace(
        estimate,
        weights=rows / rows.sum(),  # One more EM step: exact for groups that lie apart.
        supported=count_supported(valleys),
        candidates=candidates,
        strays=max(histogram.size - counts.sum(), 0),
    )


def _valleys(outline: Outline, floor: float, count: int | None) -> list[Valley]:
    """The valleys of the density without its spikes, and a stand-in for each spike."""
    density, size = outline.density, outline.histogram.size
    smooth = subset(density, ~outline.spikes)
    rows = rows_of(density, ~outline.spikes, outline.histogram)
    valleys = find_valleys(smooth, rows)
    if count is None or support_for(valleys, count) <= _SURE:
        valleys = _review(valleys, smooth, rows, floor)
    for j in np.flatnonzero(outline.spikes).tolist():
        y, share = float(density.atoms[j]), float(density.masses[j])
        valleys.append(Valley(y, _SPIKE_DEPTH, share, size * share - least_in_spike(size), j))
    return in_order(valleys)


def _review(
    valleys: list[Valley], density: Density, histogram: Histogram, floor: float
) -> list[Valley]:
    """Between the sure valleys, weigh the atoms against one smooth peak.

    If the peak wins, the valleys there are ripples. If the atoms win, that supports any valley
    that is deep, or that lies between plain Gaussians.
    """
    reviewed = [valley for valley in valleys if valley.support > _SURE]
    borders, size = sorted(valley.y for valley in reviewed), histogram.size
    stretches = np.searchsorted(borders, density.atoms)
    for stretch in range(len(borders) + 1):
        unsure = [v for v in valleys if v.support <= _SURE and bisect(borders, v.y) == stretch]
        inside = stretches == stretch
        if inside.sum() < 2:
            reviewed += unsure
            continue
        own, rows = subset(density, inside), size * density.masses[inside].sum()
        depth = _FAINT if _are_plain_peaks(own, len(unsure) + 1) else _DEEP
        likely = [
            v
            for v in unsure
            if v.depth > depth and v.share * size > least_rows(size) and v.support > _REFUTED
        ]
        if likely or any(valley.support > -CLOSE for valley in unsure):
            others = size * density.pdf(histogram.means) - rows * own.pdf(histogram.means)
            lead = simplest_shape(
                own, rows, histogram, floor, np.maximum(others, 0) + haze(histogram)
            )[1]
            credit = min(lead - len(likely), _MOST_CREDIT)
            unsure = [
                replace(v, support=min(v.support, lead) if lead < 0 else max(v.support, credit))
                if lead < 0 or v in likely
                else v
                for v in unsure
            ]
        reviewed += unsure
    return reviewed


def _are_plain_peaks(density: Density, peaks: int) -> bool:
    """Whether each peak is one sizeable Gaussian. A flat top also takes several, but unequal."""
    alike = peaks == 2 or density.sigmas.max() < 2.5 * density.sigmas.min()
    return bool(len(density.atoms) == peaks and density.masses.min() > 0.1 and alike)

"""The default method: fit one density, cut it into groups, and give each its simplest shape."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from unbraid.arrays import Array
from unbraid.core.density import MAX_ATOMS, Histogram, atom_cost, grow_density
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.partition import find_strays, partition, subset
from unbraid.core.mixture.shapes import Atoms, Shape, ShapeFit, Slab, maximise
from unbraid.core.valleys import count_supported, find_valleys, rank_counts
from unbraid.results.density import Density


def estimate_groups(histogram: Histogram, floor: float, count: int | None) -> GroupEstimate:
    """`count` groups, or as many as the valleys show. No σ falls below `floor`."""
    density, kept = _whole_density(histogram, floor, count or 1)
    valleys = find_valleys(density, kept)
    candidates = rank_counts(valleys)
    count = count or min(candidates[0].n_components, len(density.atoms))
    weights, components = partition(density, valleys, count)
    log_pdf = np.array([component.log_pdf(kept.means) for component in components])
    memberships = softmax(np.log(weights)[:, None] + log_pdf, axis=0)
    shapes = [
        simplest_shape(component, with_counts(kept, kept.counts * membership), floor)
        for component, membership in zip(components, memberships, strict=True)
    ]
    fit = _polish(shapes, kept)
    return replace(
        GroupEstimate.of(fit.shapes, fit.convergence),
        supported=count_supported(valleys),
        candidates=candidates,
        strays=histogram.size - kept.size,
    )


def with_counts(histogram: Histogram, counts: Array) -> Histogram:
    """The same cells with other `counts`, less those that are now as good as empty."""
    counts = counts + 1e-12
    used = counts >= 1e-7 * counts.max()
    return Histogram(histogram.means[used], counts[used], histogram.variances[used])


def simplest_shape(density: Density, histogram: Histogram, floor: float) -> Shape:
    """The atoms of one group's `density`, or a slab if that describes its rows more cheaply."""
    floors = np.maximum(np.sqrt(3 * histogram.variances), floor)
    at_atoms = np.exp(np.interp(density.atoms, histogram.means, np.log(floors)))
    atoms = Atoms.of(density, histogram.size, np.minimum(at_atoms, density.sigmas))
    if atoms.n_widths == 1:
        return atoms
    slab = Slab.like(histogram, max(floor, 1e-3 * density.sd))
    fits = maximise([atoms], histogram, steps=4), maximise([slab], histogram, steps=10)
    charge = atom_cost(histogram.size) / 3
    best = max(fits, key=lambda fit: fit.log_likelihood - charge * len(fit.shapes[0].parameters))
    return best.shapes[0]


def _whole_density(histogram: Histogram, floor: float, least: int) -> tuple[Density, Histogram]:
    """The density of all groups, with at least `least` atoms, and the rows that are no strays."""
    fits = grow_density(histogram, floor, least=least, most=2 * MAX_ATOMS)
    density = max(fits[least - 1 :], key=lambda fit: fit.score).density
    stray = find_strays(density, histogram.size)
    if not stray.any() or (~stray).sum() < least:
        return density, histogram
    groups = subset(density, ~stray)
    ratios = np.exp(groups.log_pdf(histogram.means) - density.log_pdf(histogram.means))
    return groups, with_counts(histogram, histogram.counts * ratios * density.masses[~stray].sum())


def _polish(shapes: list[Shape], histogram: Histogram) -> ShapeFit:
    """Fit the groups together, with the paper's single σ if the data allow it."""
    free = maximise(shapes, histogram)
    logs = np.concatenate([shape.parameters[-shape.n_widths :] for shape in free.shapes])
    if len(logs) == 1 or np.ptp(logs) > 1:
        return free
    tied = maximise(free.shapes, histogram, one_width=True, steps=10)
    saving = atom_cost(histogram.size) / 3 * (len(logs) - 1)
    return tied if tied.log_likelihood + saving > free.log_likelihood else free

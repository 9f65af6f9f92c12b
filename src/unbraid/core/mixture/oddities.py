"""What is no ordinary part of a group: lone rows, stray atoms, and spikes."""

import numpy as np
from scipy.special import softmax, stdtrit

from unbraid.arrays import Mask
from unbraid.core.density import Histogram
from unbraid.core.mixture.partition import heights, subset
from unbraid.core.valleys import least_rows
from unbraid.results.density import Density

_LONE = 10.0  # In lengths of the tail.
_MOST_STRAYS = 0.15  # As a share of the rows.


def find_lone_cells(histogram: Histogram, floor: float) -> Mask:
    """Cells of a row or two that lie much further out than the nearest tail would reach.

    Left in, one such row would stretch a group's shape.
    """
    y, counts = histogram.means, histogram.counts
    ranks = np.cumsum(counts) - counts / 2
    starts = ranks + np.array([[-2], [-1], [0]])  # Of each run of three rows that holds the cell.
    runs = np.interp(starts + 2, ranks, y) - np.interp(starts, ranks, y)
    runs[(starts < 0) | (starts + 2 > histogram.size)] = np.inf
    inward = np.interp(np.add.outer([[-4, -24], [4, 24]], ranks), ranks, y)
    tail = np.ptp(inward, axis=1).max(axis=0) / np.log(24 / 4)  # Its length, if exponential.
    lone = (counts < 2.5) & (runs.min(axis=0) > _LONE * (tail + floor))
    return np.asarray(lone & (counts[lone].sum() < _MOST_STRAYS * histogram.size))


def find_strays(density: Density, size: float) -> Mask:
    """The atoms that describe no group: a lone far row, or a thin haze around all the others."""
    rows = density.masses * size
    solid = rows >= 2.5
    apart = np.abs(density.atoms[:, None] - density.atoms[solid]) / density.sigmas[solid]
    lone = ~solid & (apart > stdtrit(rows[solid] - 1, 1 - 1e-5)).all(axis=1)
    strays = lone | _haze(density)
    return np.asarray(strays & (density.masses[strays].sum() < _MOST_STRAYS))


def find_spikes(density: Density, size: float) -> Mask:
    """The atoms that stand far narrower and taller than the density beneath them."""
    if len(density.atoms) == 1:
        return np.zeros(1, dtype=bool)
    others = heights(density)
    np.fill_diagonal(others, -np.inf)
    beneath = np.exp(softmax(others, axis=1) @ np.log(density.sigmas))
    left, top, right = density.log_pdf(density.atoms + np.outer([-4, 0, 4], density.sigmas))
    tall = top > np.maximum(left, right) + np.log(5)
    many = density.masses * size >= least_in_spike(size)
    return np.asarray(tall & many & (density.sigmas < beneath / 10))


def least_in_spike(size: float) -> float:
    """Fewer rows can fall on one spot by chance, or by a slip in recording."""
    return 4 * least_rows(size)


def _haze(density: Density) -> Mask:
    """A heavy tail is a ladder of ever wider atoms. A haze stands clear of the ladder."""
    heavy = density.masses > _MOST_STRAYS / 2
    widest = density.sigmas[heavy | (density.masses == density.masses.max())].max()
    for sigma in np.sort(density.sigmas):
        if sigma < 4 * widest:
            widest = max(widest, sigma)
    wide: Mask = density.sigmas > widest
    if not wide.any():
        return wide
    haze, rest = subset(density, wide), subset(density, ~wide)
    return wide & bool(haze.sd > 3 * rest.sd and abs(haze.mean - rest.mean) < 1.5 * haze.sd)

"""The first fit of the likelihood method: one density for all groups, enough to see its valleys."""

from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.core.density import MAX_ATOMS, Histogram, grow_density
from unbraid.core.mixture.cells import PointMasses, quantiles, with_counts
from unbraid.core.mixture.oddities import find_spikes, find_strays
from unbraid.core.mixture.partition import subset
from unbraid.core.mixture.scoring import maximise
from unbraid.core.mixture.shapes import Atoms
from unbraid.core.mixture.simplify import cost_of_atom
from unbraid.results.density import Density

_DETAIL = 0.0015  # Log-likelihood for each row. Finer detail waits until the groups are known.
_TOLERANCE = 2e-4  # Likewise for each row.
_AS_IF_ROWS = 5000  # More rows would only make the search more exacting.


@dataclass(frozen=True)
class Outline:
    density: Density  # Without the strays, like `histogram`.
    spikes: Mask
    histogram: Histogram


def fit_outline(
    histogram: Histogram, floor: float, least: int, points: PointMasses | None
) -> Outline:
    """An outline with at least `least` atoms."""
    rest = histogram
    if points is not None:
        rest = with_counts(histogram, histogram.counts * (1 - points.shares.sum(axis=0)))
        least = max(least - len(points.atoms), 1)
    density = _grow(rest, floor, least)
    strays = find_strays(density, rest.size)
    strays &= (~strays).sum() >= least
    spikes = find_spikes(density, rest.size) & ~strays
    spikes &= (~spikes & ~strays).any()
    if points is not None:
        rows = np.r_[density.masses * rest.size, points.shares @ histogram.counts]
        density = Density(
            atoms=np.r_[density.atoms, points.atoms],
            masses=rows / rows.sum(),
            sigmas=np.r_[density.sigmas, points.sigmas],
        )
        added = 0, len(points.atoms)
        strays, spikes = np.pad(strays, added), np.pad(spikes, added, constant_values=True)
    return Outline(subset(density, ~strays), spikes[~strays], rows_of(density, ~strays, histogram))


def rows_of(density: Density, atoms: Mask, histogram: Histogram) -> Histogram:
    """The rows that some of the atoms account for."""
    if atoms.all():
        return histogram
    logs = subset(density, atoms).log_pdf(histogram.means) - density.log_pdf(histogram.means)
    return with_counts(histogram, histogram.counts * np.exp(logs) * density.masses[atoms].sum())


def _grow(histogram: Histogram, floor: float, least: int) -> Density:
    shrink = min(_AS_IF_ROWS / histogram.size, 1.0)
    cost = shrink * (cost_of_atom(histogram.size) + _DETAIL * histogram.size)
    histogram = replace(histogram, counts=shrink * histogram.counts)
    fits = grow_density(
        histogram,
        floor,
        cost=cost,
        least=least,
        most=2 * MAX_ATOMS,
        tolerance=_TOLERANCE * histogram.size + 0.03,
    )
    best = max(fits[least - 1 :], key=lambda fit: fit.score)
    if best.score == max(fit.score for fit in fits):
        return best.density
    # Atoms that did not pay have settled on chance clumps. Equal widths give a plainer split.
    plain = _equal_widths(histogram, floor, least)
    gains = best.density.log_pdf(histogram.means) - plain.log_pdf(histogram.means)
    return best.density if histogram.counts @ gains > cost + least else plain


def _equal_widths(histogram: Histogram, floor: float, count: int) -> Density:
    """The better of two fits: from evenly ranked atoms, and from evenly spaced ones."""
    ranked = quantiles(histogram, (np.arange(count) + 0.5) / count)
    floors = np.full(count, max(floor, np.sqrt(3 * np.median(histogram.variances))))
    sigmas = np.ptp(ranked) / count + floors

    def start(atoms: Array) -> Atoms:
        density = Density(atoms=atoms, masses=np.full(count, 1 / count), sigmas=sigmas)
        return Atoms.of(density, histogram.size, floors)

    low, high = quantiles(histogram, np.array([0.02, 0.98]))
    spaced = np.linspace(low, high, count)
    fits = [maximise([start(atoms)], histogram, one_width=True) for atoms in (ranked, spaced)]
    density = max(fits, key=lambda fit: fit.log_likelihood).shapes[0].density
    return subset(density, np.argsort(density.atoms))

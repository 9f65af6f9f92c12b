"""Giving each group the simplest shape that its rows allow."""

from dataclasses import replace
from functools import partial

import numpy as np

from unbraid.arrays import Array
from unbraid.core.density import MAX_ATOMS, Histogram, atom_cost, grow_density
from unbraid.core.mixture.cells import with_counts
from unbraid.core.mixture.scoring import ShapeFit, maximise
from unbraid.core.mixture.shapes import Atoms, Bell, Shape, Slab, expand
from unbraid.results.density import Density

INVISIBLE = 5e-5  # Log-likelihood for each row: a density that is off by under 1%.
_WAVES = np.arange(1, 17)[:, None]
_LAST_TOLERANCE = 0.02
_FEWEST_ROWS = 8  # For a smooth family.


def cost_of_atom(size: float) -> float:
    """Few rows pay more, as in AICc, and very many do not buy invisible detail."""
    return atom_cost(size) + 60 / max(size, 10) + INVISIBLE * size / 2


def haze(histogram: Histogram) -> float:
    """Rows per unit of y that any place may hold, so that one odd row bends no shape."""
    return float(0.03 / max(np.ptp(histogram.means), 1))


def best_density(
    histogram: Histogram, floor: float, start: Density | None, most: int = MAX_ATOMS
) -> Density:
    cost = cost_of_atom(histogram.size)
    fits = grow_density(histogram, floor, start=start, cost=cost, most=most, tolerance=cost / 100)
    return max(fits, key=lambda fit: fit.score).density


def fit_shapes(
    weights: Array, components: list[Density], histogram: Histogram, floor: float
) -> ShapeFit:
    """Simplify the groups in turn, then fit them together, with one σ if the data allow it."""
    rows, beneath = weights * histogram.size, haze(histogram)
    heights = rows[:, None] * [component.pdf(histogram.means) for component in components]
    shapes: dict[int, Shape] = {}
    for k in np.argsort(-weights.round(6), kind="stable").tolist():
        others = np.delete(heights, k, axis=0).sum(axis=0) + beneath
        shapes[k] = _adequate_shape(components[k], rows[k], histogram, floor, others)
        heights[k] = _heights(shapes[k], histogram)
    together = partial(maximise, histogram=histogram, beneath=beneath, tolerance=_LAST_TOLERANCE)
    fit = together([shapes[k] for k in sorted(shapes)])
    logs = np.concatenate([s.parameters[len(s.parameters) - s.n_widths :] for s in fit.shapes])
    if len(logs) < 2 or np.ptp(logs) > 1:
        return fit
    par = fit.log_likelihood - cost_of_atom(histogram.size) / 3 * (len(logs) - 1)
    tied = together(fit.shapes, one_width=True, rival=par)
    return tied if tied.log_likelihood > par else fit


def simplest_shape(
    density: Density, rows: float, histogram: Histogram, floor: float, others: Array | float = 0.0
) -> tuple[Shape, float]:
    """A group's atoms, or a smooth family if that is cheaper; and by how much the atoms lead.

    `others` is the rows per unit of y that the other groups have in each cell.
    """
    floors = np.maximum(np.sqrt(3 * histogram.variances), floor)
    at_atoms = np.exp(np.interp(density.atoms, histogram.means, np.log(floors)))
    atoms = Atoms.of(density, rows, np.minimum(at_atoms, density.sigmas))
    own = _heights(atoms, histogram)
    shares = own / (own + others)
    used = (shares > 1e-4) | (np.abs(histogram.means - density.mean) < 3 * density.sd)
    near = Histogram(histogram.means[used], histogram.counts[used], histogram.variances[used])
    shares, beneath = shares[used], np.broadcast_to(others, used.shape)[used]
    surely_own = replace(near, counts=near.counts * shares**3)
    if surely_own.size < _FEWEST_ROWS:
        return atoms, np.inf
    if atoms.n_widths == 1 and _looks_normal(density, near.means, near.counts * shares):
        return atoms, np.inf
    best = maximise([atoms], near, beneath=beneath, steps=1)
    par = best.log_likelihood - cost_of_atom(rows) * (atoms.n_widths - 5 / 3)
    sharpest = 20 * density.sd / (rows + 60)  # Few rows cannot show a sharp edge.
    reached = -np.inf
    for family in (Slab, Bell):
        start = family.like(surely_own, max(floors[used].min(), sharpest))
        fit = maximise([start], near, beneath=beneath, steps=15, rival=max(par, reached))
        if fit.log_likelihood > max(par, reached):
            best = fit
        reached = max(reached, fit.log_likelihood)
    return best.shapes[0], par - reached


def _adequate_shape(
    density: Density, rows: float, histogram: Histogram, floor: float, others: Array
) -> Shape:
    """The simplest shape; if it misfits, the simplest once `density` has all the atoms that pay."""
    shape = simplest_shape(density, rows, histogram, floor, others)[0]
    own = _heights(shape, histogram)
    part = with_counts(histogram, histogram.counts * own / (own + others))
    if not _misfits(shape.density, part):
        return shape
    grown = best_density(part, floor, density)
    if len(grown.atoms) <= len(density.atoms):
        return shape
    return simplest_shape(grown, part.size, histogram, floor, others)[0]


def _heights(shape: Shape, histogram: Histogram) -> Array:
    return np.asarray(expand(shape, histogram.means)[1].sum(axis=0))


def _misfits(density: Density, histogram: Histogram) -> bool:
    """Neyman's smooth test, at about the 3% level."""
    across_cells = np.sinc(_WAVES * histogram.counts / (2 * histogram.size))
    waves = across_cells * np.cos(np.pi * _WAVES * density.cdf(histogram.means)) @ histogram.counts
    return bool(2 * waves @ waves / histogram.size > 28 + 2 * INVISIBLE * histogram.size)


def _looks_normal(density: Density, y: Array, counts: Array) -> bool:
    """By skewness and kurtosis: Jarque and Bera's statistic is small."""
    z = (y - density.mean) / density.sd
    skewness, kurtosis = np.array([z**3, z**4 - 6 * z**2 + 3]) @ counts / counts.sum()
    return bool(counts.sum() * (skewness**2 / 6 + kurtosis**2 / 24) < 4)

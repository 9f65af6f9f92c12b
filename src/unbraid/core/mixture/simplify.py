"""Giving each group the simplest shape that its rows allow."""

import numpy as np

from unbraid.arrays import Array
from unbraid.core.density import Histogram, atom_cost
from unbraid.core.mixture.scoring import ShapeFit, maximise
from unbraid.core.mixture.shapes import Atoms, Bell, Shape, Slab, expand
from unbraid.results.density import Density


_FEWEST_ROWS = 8  # For a smooth family.


def cost_of_atom(size: float) -> float:
    """Few rows pay more, as in AICc, and very many do not buy invisible detail."""
    return atom_cost(size) + 60 / max(size, 10) + 2e-5 * size


def fit_shapes(
    weights: Array, components: list[Density], histogram: Histogram, floor: float
) -> ShapeFit:
    """Simplify the groups in turn, then fit them together, with one σ if the data allow it."""
    rows = weights * histogram.size
    heights = rows[:, None] * [component.pdf(histogram.means) for component in components]
    shapes: dict[int, Shape] = {}
    for k in np.argsort(-weights.round(6), kind="stable").tolist():
        others = np.delete(heights, k, axis=0).sum(axis=0)
        shapes[k] = simplest_shape(components[k], rows[k], histogram, floor, others)[0]
        heights[k] = expand(shapes[k], histogram.means)[1].sum(axis=0)
    free = maximise([shapes[k] for k in sorted(shapes)], histogram)
    logs = np.concatenate([s.parameters[len(s.parameters) - s.n_widths :] for s in free.shapes])
    if len(logs) < 2 or np.ptp(logs) > 1:
        return free
    par = free.log_likelihood - cost_of_atom(histogram.size) / 3 * (len(logs) - 1)
    tied = maximise(free.shapes, histogram, one_width=True, steps=10, rival=par)
    return tied if tied.log_likelihood > par else free


def simplest_shape(
    density: Density, rows: float, histogram: Histogram, floor: float, others: Array | float = 0.0
) -> tuple[Shape, float]:
    """A group's atoms, or a smooth family if that is cheaper; and by how much the atoms lead.

    `others` is the rows per unit of y that the other groups have in each cell.
    """
    floors = np.maximum(np.sqrt(3 * histogram.variances), floor)
    at_atoms = np.exp(np.interp(density.atoms, histogram.means, np.log(floors)))
    atoms = Atoms.of(density, rows, np.minimum(at_atoms, density.sigmas))
    own = expand(atoms, histogram.means)[1].sum(axis=0)
    shares = own / (own + others)
    used = (shares > 1e-4) | (np.abs(histogram.means - density.mean) < 3 * density.sd)
    y, variances, counts = histogram.means[used], histogram.variances[used], histogram.counts[used]
    near, surely = (
        Histogram(y, counts, variances),
        Histogram(y, counts * shares[used] ** 3, variances),
    )
    if surely.size < _FEWEST_ROWS or (
        atoms.n_widths == 1 and _looks_normal(density, y, counts * shares[used])
    ):
        return atoms, np.inf
    beneath = np.broadcast_to(others, used.shape)[used]
    best = maximise([atoms], near, beneath=beneath, steps=2)
    par = best.log_likelihood - cost_of_atom(rows) * (atoms.n_widths - 5 / 3)
    finest = max(floor, floors[used].min(), 4 * density.sd / (rows + 4))
    reached = -np.inf
    for family in (Slab, Bell):
        rival = max(par, reached)
        fit = maximise([family.like(surely, finest)], near, beneath=beneath, steps=15, rival=rival)
        best, reached = (
            fit if fit.log_likelihood > rival else best,
            max(reached, fit.log_likelihood),
        )
    return best.shapes[0], par - reached


def _looks_normal(density: Density, y: Array, counts: Array) -> bool:
    """By skewness and kurtosis: Jarque and Bera's statistic is small."""
    z = (y - density.mean) / density.sd
    skewness, kurtosis = np.array([z**3, z**4 - 6 * z**2 + 3]) @ counts / counts.sum()
    return bool(counts.sum() * (skewness**2 / 6 + kurtosis**2 / 24) < 4)

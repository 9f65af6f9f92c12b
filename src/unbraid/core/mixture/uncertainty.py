"""95% intervals and bands, from the information that the unlabelled rows hold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import entr, softmax, stdtrit

from unbraid.arrays import Array, Indices
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.problem import Problem
from unbraid.core.mixture.shapes import Shape, Smooth, derivatives, expand
from unbraid.results.density import Density

_Z = 1.96
_NODES = 120  # For each component, in integrals.


@dataclass(frozen=True)
class Uncertainty:
    """In standard units."""

    weights: Array  # (K, 2)
    means: Array  # (K, 2)
    root_errors: Array  # (K, points) standard errors of each density's square root.
    simultaneous: Array | None = None  # (K, 1) how many of them hold a whole density.

    def reordered(self, order: Indices) -> Self:
        return replace(self, **{k: v[order] for k, v in vars(self).items() if v is not None})


def grid_of(density: Density, size: int) -> Array:
    """Points across a density, closer together where its atoms are narrow."""
    marks = np.sort(density.atoms + np.outer(np.linspace(-4, 4, 9), density.sigmas), axis=None)
    places = 0.6 * np.linspace(0, 1, len(marks)) + 0.4 * (marks - marks[0]) / np.ptp(marks)
    return np.interp(np.linspace(0, 1, size), places, marks)


def band(pdf: Array, root_errors: Array, width: Array | float = _Z) -> tuple[Array, Array]:
    root, reach = np.sqrt(pdf), width * root_errors
    return np.maximum(root - reach, 0) ** 2, (root + reach) ** 2


def by_delta_method(estimate: GroupEstimate, problem: Problem, grids: Array) -> Uncertainty:
    """Uncertainty of the likelihood method's fit, with bands at `grids` (K, points)."""
    y = np.sort(np.concatenate([grid_of(component, _NODES) for component in estimate.components]))
    dy = np.gradient(y)
    heights, slopes = zip(*(_sensitivity(shape, y) for shape in estimate.shapes), strict=True)
    covariance = np.linalg.inv(_information(heights, slopes, dy, _known_share(estimate, problem)))
    rows = np.array([shape.rows for shape in estimate.shapes])
    of_rows = block_diag(*(slope @ dy for slope in slopes))
    of_weights = (of_rows - np.outer(rows / rows.sum(), of_rows.sum(axis=0))) / rows.sum()
    moments = (s @ (dy * (y - mean)) for s, mean in zip(slopes, estimate.means, strict=True))
    of_means = block_diag(*moments) / rows[:, None]

    def variances(gradients: Array, part: slice = slice(None)) -> Array:
        return np.asarray(np.sum(gradients @ covariance[part, part] * gradients, axis=1))

    root_errors, first = np.empty_like(grids), 0
    for k, shape in enumerate(estimate.shapes):
        height, slope = _sensitivity(shape, grids[k])
        part, first = slice(first, first + len(slope)), first + len(slope)
        of_pdf = (slope.T - np.outer(height, of_rows[k, part]) / rows[k]) / rows[k]
        root_errors[k] = np.sqrt(variances(of_pdf, part) / (4 * height / rows[k] + 1e-300))
    weights, freedom = estimate.weights, np.maximum(rows - 1, 1)
    draws = rows.sum() if problem.units is None else min(problem.units.size, rows.sum())
    of_draws = weights * (1 - weights) * (1 / draws - 1 / rows.sum())
    reach = stdtrit(freedom, 0.975) * np.sqrt(variances(of_means) * (1 + 1 / freedom))
    return Uncertainty(
        weights=_wilson(weights, variances(of_weights) + of_draws),
        means=estimate.means[:, None] + np.outer(reach, [-1, 1]),
        root_errors=root_errors,
    )


def _sensitivity(shape: Shape, y: Array) -> tuple[Array, Array]:
    """Rows per unit of y, and their derivatives (parameters, n).

    These include the next simplest changes of shape, which the data could not rule out.
    """
    z, parts = expand(shape, y)
    if isinstance(shape, Smooth):
        place = 2 * (np.cumsum(shape.table[0]) - shape.table[0] / 2) / shape.rows - 1
        unchosen = np.array([place**3, place**4]) @ parts
    else:
        unchosen = parts * z * (z * z - 3) / 3
    return parts.sum(axis=0), np.vstack([derivatives(shape, z, parts), unchosen])


def _information(
    heights: tuple[Array, ...], slopes: tuple[Array, ...], dy: Array, known: float
) -> Array:
    """Fisher's, if the share `known` of the rows came with their component, plus a weak prior."""

    def outer(slope: Array, height: Array) -> Array:
        return np.asarray((slope * (dy / (height + 1e-100))) @ slope.T)

    information = (1 - known) * outer(np.vstack(slopes), np.sum(heights, axis=0))
    if known:
        information += known * block_diag(*map(outer, slopes, heights))
    return information + np.eye(len(information))


def _known_share(estimate: GroupEstimate, problem: Problem) -> float:
    """How much of the doubt about the rows' components the groups and labels remove."""
    if (units := problem.units) is None:
        return 0.0
    alone = entr(softmax(estimate.log_joint(units.y), axis=0)).sum(axis=0)
    together = entr(units.posterior(estimate)[0]).sum(axis=0, keepdims=True)
    left = units.cell_counts(together).sum() / (alone @ problem.histogram.counts + 1e-9)
    return float(np.clip(1 - left, 0, 1))


def _wilson(shares: Array, variances: Array) -> Array:
    """(K, 2) Wilson's interval, at the number of rows that would give these variances."""
    pull = (_Z**2 * variances / (shares * (1 - shares) + 1e-12))[:, None]
    shares = shares[:, None]
    reach = np.sqrt(pull * np.maximum(shares * (1 - shares), 0) + pull**2 / 4)
    return np.asarray(np.clip((shares + pull / 2 + reach * [-1, 1]) / (1 + pull), 0, 1))

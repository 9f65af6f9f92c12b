"""95% intervals and bands, from the information that the unlabelled rows hold."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import entr, stdtrit

from unbraid.arrays import Array, Indices
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.problem import Problem
from unbraid.core.mixture.shapes import Shape, Smooth, derivatives, expand
from unbraid.core.mixture.simplify import INVISIBLE
from unbraid.results.density import Density

_Z = 1.96
_NODES = 80  # For each component, in integrals.


@dataclass(frozen=True)
class Uncertainty:
    """In standard units."""

    weights: Array  # (K, 2)
    means: Array  # (K, 2)
    root_errors: Array  # (K, points) standard errors of each density's square root.
    simultaneous: Array | None = None  # (K, 1) how many of them hold a whole density.

    def at_least(self, other: Self) -> Self:
        """Each interval and band widened, where need be, to hold the other's."""

        def hull(first: Array, second: Array) -> Array:
            return np.where([True, False], np.minimum(first, second), np.maximum(first, second))

        return replace(
            self,
            weights=hull(self.weights, other.weights),
            means=hull(self.means, other.means),
            root_errors=np.maximum(self.root_errors, other.root_errors),
        )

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
    information = _information(heights, slopes, dy, _known_share(estimate, problem))
    covariance = np.asarray(np.linalg.inv(information), dtype=float)
    ends = np.cumsum([len(slope) for slope in slopes]).tolist()
    own = [covariance[a:b, a:b] for a, b in pairwise([0, *ends])]
    rows = np.array([shape.rows for shape in estimate.shapes])
    of_rows = [slope @ dy for slope in slopes]
    of_shares = block_diag(*of_rows) - np.outer(rows / rows.sum(), np.concatenate(of_rows))
    of_means = block_diag(
        *(s @ (dy * (y - m)) for s, m in zip(slopes, estimate.means, strict=True))
    )
    return Uncertainty(
        weights=_weight_intervals(
            estimate, problem, _variances(of_shares / rows.sum(), covariance)
        ),
        means=_mean_intervals(estimate, problem, _variances(of_means / rows[:, None], covariance)),
        root_errors=np.array(list(map(_root_errors, estimate.shapes, grids, of_rows, own))),
    )


def _variances(gradients: Array, covariance: Array) -> Array:
    return np.asarray(np.maximum(np.sum(gradients @ covariance * gradients, axis=1), 0))


def _root_errors(shape: Shape, y: Array, of_rows: Array, covariance: Array) -> Array:
    """Standard errors of √f, with room for the detail that the fit ignores at any size."""
    height, slope = _sensitivity(shape, y)
    pdf = height / shape.rows
    variances = _variances((slope.T - np.outer(pdf, of_rows)) / shape.rows, covariance)
    return np.asarray(np.sqrt(variances / (4 * pdf + 1e-300) + INVISIBLE * pdf / 2))


def _mean_intervals(estimate: GroupEstimate, problem: Problem, variances: Array) -> Array:
    """Student's, around both the density's mean and that of its rows, in case the shape is off."""
    units, y = problem.units, problem.histogram.means
    if units is None:
        counts = estimate.memberships(y) * problem.histogram.counts
    else:
        memberships = units.posterior(estimate)[0]
        counts = units.cell_counts(memberships)
        # The rows of a unit may be more alike than the model says: use the sandwich variance.
        pulls = memberships * (units.mean_of(y) - estimate.means[:, None]) * units.rows.sum(axis=1)
        variances = np.maximum(variances, pulls**2 @ units.repeats / (counts.sum(axis=1) + 1) ** 2)
    rows = counts.sum(axis=1) + 1e-9
    of_rows = estimate.means if estimate.strays else (counts @ y + 1e-9 * estimate.means) / rows
    freedom = np.maximum(rows - 1, 1)
    reach = stdtrit(freedom, 0.975) * np.sqrt(variances * (1 + 1 / freedom))
    return np.asarray(np.sort(np.c_[estimate.means, of_rows]) + np.outer(reach, [-1, 1]))


def _weight_intervals(estimate: GroupEstimate, problem: Problem, variances: Array) -> Array:
    """Wilson's, at the number of rows that would give these variances. A unit is one draw."""
    spread, rows = estimate.weights * (1 - estimate.weights), problem.histogram.size
    draws = rows if problem.units is None else min(problem.units.size, rows)
    pull = _Z**2 * (variances / (spread + 1e-12) + (spread > 0) * (1 / draws - 1 / rows))
    reach = np.outer(np.sqrt(pull * spread + pull**2 / 4), [-1, 1])
    ends = ((estimate.weights + pull / 2)[:, None] + reach) / (1 + pull)[:, None]
    return np.asarray(np.clip(ends, 0, 1))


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
    alone = entr(estimate.memberships(units.y)).sum(axis=0)
    together = entr(units.posterior(estimate)[0]).sum(axis=0, keepdims=True)
    left = units.cell_counts(together).sum() / (alone @ problem.histogram.counts + 1e-9)
    return float(np.clip(1 - left, 0, 1))

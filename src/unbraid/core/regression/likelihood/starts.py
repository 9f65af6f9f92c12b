"""Further starts, for data on which linked pieces mislead. Each divides the rows in K."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.climb import begin, climb
from unbraid.core.regression.likelihood.model import Parts, Problem, State
from unbraid.core.regression.likelihood.pieces import linked_pieces
from unbraid.core.regression.rows import Rows

Start = tuple[Array, float]  # Membership (K, n), and the noise's σ.


def main_start(problem: Problem, count: int, stray: float = 0.005) -> Start:
    rows = problem.rows
    everyone = np.ones((1, len(rows.y))), max(float(np.abs(np.diff(rows.y)).mean()), problem.floor)
    if count == 1:
        return everyone
    if everyone[1] < 0.05:  # A common trend dwarfs the gaps, and would bend within a window.
        trend = begin(problem, *everyone, Parts())
        residuals = rows.y - problem.fine.evaluate(trend.model.curves.coefficients)[0]
        scale = 3 * float(trend.model.noise.sds[0])
        rows = replace(rows, y=residuals / scale)
    else:
        scale = 1.0
    membership, sigma = linked_pieces(rows, count, problem.floor / scale, stray)
    return heeding_labels(rows, (membership, sigma * scale))


def other_starts(problem: Problem, count: int, parts: Parts) -> Iterator[Start]:
    rows, sigma = problem.rows, main_start(problem, 1)[1] / count
    pooled = _main_stream(problem, parts)
    yield main_start(problem, count, stray=0.05)
    for membership in (_layers(pooled, count), _peeled(pooled, count), *_clusters(rows, count)):
        yield heeding_labels(rows, (membership, sigma))
    if rows.label is not None:
        known = rows.label == np.arange(count)[:, None]
        yield np.where(known.any(axis=1)[:, None], known, rows.label < 0).astype(np.float64), sigma


def heeding_labels(rows: Rows, start: Start) -> Start:
    """Put the curves in the order that agrees best with the known labels, then apply them."""
    membership, sigma = start
    if rows.label is None:
        return start
    known = rows.label == np.arange(len(membership))[:, None]
    order = linear_sum_assignment((known * rows.counts) @ membership.T, maximize=True)[1]
    return np.where(rows.label < 0, membership[order], known), sigma


def _main_stream(problem: Problem, parts: Parts) -> State:
    """One curve through most of the rows, which leaves the rest to the background."""
    rows = problem.rows
    bare = replace(problem, rows=Rows(rows.x, rows.y, rows.counts))
    state = begin(bare, *main_start(bare, 1), Parts(varying_spread=parts.varying_spread))
    return climb(State(bare, replace(state.model, stray_weight=0.2)), 3)


def _layers(pooled: State, count: int) -> Array:
    """Equal layers above and below one curve."""
    order = np.argsort(pooled.at_rows.residuals[0])
    counts = pooled.problem.rows.counts[order]
    layer = np.empty(len(order), dtype=np.intp)
    layer[order] = (np.cumsum(counts) - counts / 2) * count / counts.sum()
    return np.eye(count)[:, layer]


def _peeled(pooled: State, count: int) -> Array:
    """The main stream, and clusters of the rows that lie far from it."""
    rows, at = pooled.problem.rows, pooled.at_rows
    distances = np.abs(rows.y - at.heights[0]) / pooled.sds[0]
    far = np.flatnonzero(distances >= min(3, np.sort(distances)[-min(3 * count, len(distances))]))
    membership = np.zeros((count, len(rows.y)))
    membership[1:, far] = _clusters(rows.select(far, rows.counts[far]), count - 1)[0]
    membership[0] = 1 - membership.sum(axis=0)
    return membership


def _clusters(rows: Rows, count: int, tries: int = 12) -> list[Array]:
    """The two best Gaussian mixtures of the points (x, y), for groups on part of the range."""
    rng = np.random.default_rng(0)
    x, y = 2 * rows.x - 1, rows.y
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    drawn = terms[:, rows.draw(600)]
    seeds = drawn[1:3, rng.integers(drawn.shape[1], size=(tries, count))]
    distances = ((seeds[..., None] - drawn[1:3, None, None]) ** 2).sum(axis=0)
    shares = (distances == distances.min(axis=1, keepdims=True)).astype(np.float64)
    for _ in range(20):
        coefficients = _log_gaussians(shares @ drawn.T)
        shares, fit = _shares(coefficients @ drawn)
    ranked = np.argsort(-fit)
    second = ranked[np.argmax(fit[ranked] < fit.max() - 2)]
    return [_shares(coefficients[[i]] @ terms)[0][0] for i in dict.fromkeys((ranked[0], second))]


def _log_gaussians(sums: Array) -> Array:
    """From sums of (1, x, y, x², xy, y²), each weighted Gaussian's log density in those terms."""
    n = sums[..., 0] + 1e-6
    x, y, xx, xy, yy = np.moveaxis(sums[..., 1:], -1, 0) / n
    ridge = 1e-4 + 0.03 / (n + 1)
    xx, xy, yy = xx - x * x + ridge, xy - x * y, yy - y * y + ridge
    determinant = xx * yy - xy**2
    a, b, c = yy / determinant, -xy / determinant, xx / determinant
    level = np.log(n / np.sqrt(determinant)) - (a * x * x + 2 * b * x * y + c * y * y) / 2
    return np.stack([level, a * x + b * y, b * x + c * y, -a / 2, -b, -c / 2], axis=-1)


def _shares(logs: Array) -> tuple[Array, Array]:
    top = logs.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(logs - top, -50))
    total = shares.sum(axis=1, keepdims=True)
    return shares / total, (top + np.log(total)).sum(axis=(1, 2))

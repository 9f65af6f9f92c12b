"""Gaussian clusters of the points (x, y): a start for curves that each hold part of the range."""

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.binning import drawn_rows
from unbraid.model.data import Data
from unbraid.model.shape import normalise

_ROWS, _TRIES, _STEPS = 600, 12, 20  # A start need only be rough.
_DISTINCT = 2.0  # Clusterings whose log likelihoods differ by less are taken to be the same.
_RIDGE, _RIDGE_ROW = 1e-4, 0.03  # Added to each variance, and as one more row's.


def clusters(data: Data, count: int) -> list[Array]:
    """Membership (K, n) under the two best Gaussian mixtures."""
    assert data.x is not None
    rng = np.random.default_rng(0)
    x, y = 2 * data.x - 1, data.y
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    drawn = terms[:, drawn_rows(data, _ROWS)]
    seeds = drawn[1:3, rng.integers(drawn.shape[1], size=(_TRIES, count))]
    distances = ((seeds[..., None] - drawn[1:3, None, None]) ** 2).sum(axis=0)
    shares = (distances == distances.min(axis=1, keepdims=True)).astype(np.float64)
    for _ in range(_STEPS):
        coefficients = _log_gaussians(shares @ drawn.T)
        shares, logs = normalise(coefficients @ drawn, axis=1)
    fit = logs.sum(axis=1)
    ranked = np.argsort(-fit)
    second = ranked[np.argmax(fit[ranked] < fit.max() - _DISTINCT)]
    return [normalise(coefficients[i] @ terms)[0] for i in dict.fromkeys((ranked[0], second))]


def _log_gaussians(sums: Array) -> Array:
    """From sums of (1, x, y, x², xy, y²), each weighted Gaussian's log density in those terms."""
    n = sums[..., 0] + 1e-6
    x, y, xx, xy, yy = np.moveaxis(sums[..., 1:], -1, 0) / n
    ridge = _RIDGE + _RIDGE_ROW / (n + 1)
    xx, xy, yy = xx - x * x + ridge, xy - x * y, yy - y * y + ridge
    determinant = xx * yy - xy**2
    a, b, c = yy / determinant, -xy / determinant, xx / determinant
    level = np.log(n / np.sqrt(determinant)) - (a * x * x + 2 * b * x * y + c * y * y) / 2
    return np.stack([level, a * x + b * y, b * x + c * y, -a / 2, -b, -c / 2], axis=-1)

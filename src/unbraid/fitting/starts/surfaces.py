"""The start for several covariates: random surfaces through the rows, raced by a plain EM.

All runs advance at once, with Gaussian noise, a fixed ridge and a few columns for each covariate.
"""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.binning import drawn_rows
from unbraid.fitting.starts.windows import linked_lines
from unbraid.fitting.state import Problem
from unbraid.model.data import Data
from unbraid.model.shape import normalise
from unbraid.model.terms import Spline, columns

_ROWS_PER_SURFACE = 500  # In the race; the winner is then fitted to all.
_ROUNDS = ((32, 8), (12, 10), (4, 15))  # The runs that are left, and their steps.
_WAVES = 5  # Cosines for each covariate that may be curved.
_RIDGE = 0.3  # The precision of a level or a slope, in standard units.
_STRAY = 0.003  # The background's density.
_MOST_WINDOWED = 6  # Covariates along which linked lines also make a run.


def surfaces(problem: Problem, count: int, seed: int = 0) -> list[Array]:
    """Memberships (K, n) under the best runs, the best first."""
    rng, data = np.random.default_rng(seed), problem.data
    basis, ridge = _basis(problem)
    rows = drawn_rows(data, _ROWS_PER_SURFACE * count)
    few, y, (upper, lower) = basis[:, rows], data.y[rows], np.triu_indices(len(basis))
    products = (few[upper] * few[lower]).T
    # A count says more the larger it is; its variance on the scale of the link is about known.
    grain = np.broadcast_to(problem.family.grain(data.y, data) ** 2, len(data))
    residuals = y - np.linalg.solve(few @ few.T + np.diag(ridge) * y.var(), few @ y) @ few
    shares = _first_shares(data.select(rows, np.ones(len(rows))), few, residuals, count, rng)
    variance = np.full((len(shares), 1, 1), residuals.var() / 2 + problem.floor**2)
    fit, pairs = np.zeros(len(shares)), np.empty((len(few), len(few)), dtype=np.intp)
    pairs[upper, lower] = pairs[lower, upper] = np.arange(len(upper))
    for runs, steps in _ROUNDS:
        kept = np.argsort(-fit, kind="stable")[:runs]
        shares, variance = shares[kept], variance[kept]
        problem.tick()
        for _ in range(steps):
            precisions = shares / (variance + grain[rows])
            grams = _times(precisions, products).take(pairs, axis=2)
            targets = _times(precisions * y, few.T)
            coefficients = np.asarray(
                np.linalg.solve(grams + np.diag(ridge), targets[..., None])[..., 0]
            )
            squares = (y - _times(coefficients, few)) ** 2
            precisions /= variance + grain[rows]
            excess = (precisions * (squares - grain[rows])).sum(axis=(1, 2)) / precisions.sum(
                axis=(1, 2)
            )
            variance = np.maximum(excess[:, None, None], variance / 4) + problem.floor**2
            weights = (shares.sum(axis=2, keepdims=True) + 1) / len(y)
            shares, fit = _weighed(squares, variance + grain[rows], weights)
            fit -= (coefficients**2 @ ridge).sum(axis=1) / 2
    shares = _weighed((data.y - coefficients @ basis) ** 2, variance + grain, weights)[0]
    return list(shares[np.argsort(-fit)])


def _times(stack: Array, matrix: Array) -> Array:
    """stack @ matrix as one product, which is many times faster than one for each run."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


def _weighed(squares: Array, variances: Array, weights: Array) -> tuple[Array, Array]:
    """Responsibilities (runs, K, n), and each run's log likelihood."""
    shares, logs = normalise(
        np.log(weights) - (np.log(2 * np.pi * variances) + squares / variances) / 2, axis=1
    )
    totals = np.exp(np.maximum(logs, -50)) + _STRAY
    return shares * (1 - _STRAY / totals)[:, None], np.log(totals).sum(axis=1)


def _basis(problem: Problem) -> tuple[Array, Array]:
    """Columns (p, n), and the precision of each coefficient."""
    x, terms = problem.data.x, problem.curve_terms
    assert x is not None
    straight = columns(tuple(term for term in terms if not isinstance(term, Spline)), x)
    frequencies = np.arange(2, _WAVES + 1)
    waves = [
        np.cos(np.pi * np.outer(frequencies, x[:, t.column]))
        for t in terms
        if isinstance(t, Spline)
    ]
    ridge = np.r_[np.full(len(straight), _RIDGE), np.tile(frequencies**2.0, len(waves))]
    return np.vstack([straight, *waves]), ridge


def _first_shares(
    data: Data, basis: Array, residuals: Array, count: int, rng: np.random.Generator
) -> Array:
    """(runs, K, n): the nearest of K random surfaces through the pooled fit's residuals, or of K
    curves through them along one covariate."""
    runs, sd = _ROUNDS[0][0], residuals.std() + 1e-12
    # Each run bends its surfaces along a few columns only, as real differences do.
    draws = rng.normal(size=(runs, count, len(basis))) * rng.random((runs, 1, len(basis))) ** 4
    draws[:, :, 0] = rng.normal(size=(runs, count)) * rng.random((runs, 1))
    heights = draws @ basis
    heights -= heights.mean(axis=1, keepdims=True)
    heights *= sd / heights.std(axis=(1, 2), keepdims=True)
    shares = normalise(-2 * ((residuals - heights) / sd) ** 2, axis=1)[0]
    assert data.x is not None
    # Along the covariates on which the size of the residuals depends most.
    sizes = np.abs(residuals) - np.abs(residuals).mean()
    waves = np.cos(np.pi * np.arange(1, _WAVES)[:, None, None] * data.x.T)
    for run, column in enumerate(np.argsort(-((waves @ sizes) ** 2).sum(axis=0))[:_MOST_WINDOWED]):
        order = np.argsort(data.x[:, column], kind="stable")
        along = replace(data, x=data.x[:, column], y=residuals / (3 * sd)).select(order)
        shares[run][:, order] = linked_lines(along, count, 1e-3, _STRAY)
    return shares

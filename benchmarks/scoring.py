"""How far an estimate lies from the truth, and the yardstick: a fit that is told the labels."""

from itertools import permutations
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import linear_sum_assignment

import unbraid
from benchmarks.models import (
    X_GRID,
    Arguments,
    Clouds,
    Counts,
    Curves,
    Groups,
    Model,
    Rows,
    Surfaces,
)
from unbraid.arrays import Array, Indices
from unbraid.fits import AnyFit

Y_GRID = np.linspace(-8, 20, 2801)
WRONG = 4.0  # A fit with this many times the yardstick's error has found the wrong curves.

_BASIS_SIZE = 32
_KNOTS = np.arange(-3, _BASIS_SIZE + 1) / (_BASIS_SIZE - 3)
_BENDS = np.diff(np.eye(_BASIS_SIZE), 2, axis=0)


def fit_to(arguments: Arguments, k: int | None = None) -> AnyFit:
    fit = unbraid.fit_regression if "x" in arguments else unbraid.fit_mixture
    return fit(**arguments, n_components=k)


def error_of(model: Model, fit: AnyFit) -> float:
    if isinstance(model, Groups):
        return density_error(model, fit.component_pdf(Y_GRID))
    if isinstance(model, Clouds):
        y, labels = model.sample(20_000, seed=1)
        return label_error(labels, fit.predict_labels(y))
    means = fit.predict(model.grid)
    return curve_error(model, model.link(means) if isinstance(model, Counts) else means)


def label_error(truth: Indices, found: Indices) -> float:
    """The share of rows in a wrong group, under the best pairing of groups. A stray is wrong."""
    counts = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(counts, (truth[found >= 0], found[found >= 0]), 1)
    return float(1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def best_order(estimate: Array, truth: Array) -> tuple[list[int], float]:
    """The order of `estimate`'s columns whose worst mean distance from `truth`'s is least."""
    distances = np.abs(estimate[:, :, None] - truth[:, None, :]).mean(axis=0)
    columns = range(truth.shape[1])
    error, order = min((distances[order, columns].max(), order) for order in permutations(columns))
    return list(order), float(error)


def curve_error(model: Curves | Surfaces, heights: Array) -> float:
    """The worst curve's mean distance on the grid. One order serves all x: a wrong turn counts."""
    return best_order(heights, model.heights(model.grid))[1]


def density_error(model: Groups, densities: Array) -> float:
    """The worst component's L1 distance, from (points, K) densities on Y_GRID."""
    truth = np.column_stack([component.pdf(Y_GRID) for component in model.components])
    return best_order(densities, truth)[1] * float(np.ptp(Y_GRID))


def total_error(model: Groups, density: Array) -> float:
    """The L1 distance of the whole mixture's density on Y_GRID."""
    truth = np.array(model.weights) @ [component.pdf(Y_GRID) for component in model.components]
    return float(np.trapezoid(np.abs(density - truth), Y_GRID))


def told_error(model: Curves, rows: Rows) -> float:
    """The error of splines that are told each row's label and the true noise density."""
    curves = []
    for k, noise in enumerate(model.noises):
        x, y = rows.x[rows.labels == k], rows.y[rows.labels == k]
        curves.append(_told_curve(x, y, model.curves[k](x), model.spread(x), noise))
    return curve_error(model, np.column_stack(curves))


def _told_curve(x: Array, y: Array, truth: Array, spread: Array, noise: Any) -> Array:
    """One scoring step from the true curve, which is efficient; smoothness is chosen by REML."""
    z = np.linspace(-8, 8, 8001)
    density = noise.pdf(z) + 1e-12
    score = -np.gradient(density, z) / density
    information = np.trapezoid(score**2 * density, z)
    working = truth + spread * np.interp((y - truth) / spread, z, score) / information
    basis = BSpline.design_matrix(x, _KNOTS, 3)
    weighted = basis.T.multiply(information / spread**2)
    gram, moments = (weighted @ basis).toarray(), weighted @ working

    def solve(strength: float) -> tuple[float, Array]:
        system = gram + strength * _BENDS.T @ _BENDS
        coefficients = np.linalg.solve(system, moments)
        volume = len(_BENDS) * np.log(strength) - np.linalg.slogdet(system)[1]
        return moments @ coefficients + volume, coefficients

    _, coefficients = max(map(solve, np.logspace(-2, 8, 61)), key=lambda result: result[0])
    return BSpline(_KNOTS, coefficients, 3)(X_GRID)

"""A fitted model in the data's own units, with its uncertainty."""

import numpy as np
from scipy.special import expit, logit

from unbraid.arrays import Array
from unbraid.core.regression.estimate import CurveEstimate, Uncertainty
from unbraid.core.regression.likelihood.groups import group_shares
from unbraid.core.regression.likelihood.information import Information
from unbraid.core.regression.likelihood.model import State
from unbraid.core.regression.likelihood.smooth import Tuning, scaled
from unbraid.core.regression.splines import Design, spread_points
from unbraid.options import RegressionOptions
from unbraid.results.diagnostics import Convergence, Settings


def on_grid(state: State, grid: Array) -> tuple[Array, Array, Array]:
    """(K, points) mean curves, weights and spread at standard x."""
    problem, model = state.problem, state.model
    coarse, ones = Design(problem.coarse.basis, grid), np.ones((model.count, len(grid)))
    weights = model.weights[:, None] if model.log_weights is None else model.local_weights(coarse)
    spread = 1.0 if model.log_spread is None else model.spread(coarse, problem.floor)
    heights = Design(problem.fine.basis, grid).evaluate(model.curves.coefficients)
    return heights + spread * model.noise.means[:, None], weights * ones, spread * ones


def estimate_of(
    state: State, options: RegressionOptions, convergence: Convergence
) -> CurveEstimate:
    frame, model, parts = state.problem.frame, state.model, state.model.parts
    grid = spread_points(frame.x_quantiles, options.grid_size)
    heights, weights, spread = on_grid(state, grid)
    noises = [d.transformed(-d.mean * frame.y_scale, frame.y_scale) for d in model.noise.densities]
    between = model.noise.between
    noises = [noise.blurred(between * noise.sd**2) for noise in noises]
    settings = Settings(
        group_correlation=None if state.at_rows.offsets is None else between / (1 + between),
        sigma=min(noise.sigmas.min() for noise in noises),
        resolution=frame.resolution,
        noise="separate" if parts.separate_noise else "shared",
        varying_weights=parts.varying_weights,
        varying_spread=parts.varying_spread,
        degrees_of_freedom=model.curves.freedom.tolist(),
    )
    return CurveEstimate(
        frame.original_x(grid),
        frame.original_y(heights.T),
        model.weights,
        noises if parts.separate_noise else noises * model.count,
        settings,
        convergence,
        local_weights=weights.T,
        spread=spread.T,
        stray_weight=model.stray_weight,
        uncertainty=_uncertainty(state, grid, spread),
    )


def _uncertainty(state: State, grid: Array, spread: Array) -> Uncertainty:
    model, frame, at = state.model, state.problem.frame, state.at_rows
    count, size = model.curves.coefficients.shape
    information = Information.of(state)
    variances = Tuning.of(information.of_each_curve(), model.curves.shapes).upper
    covariance = information.covariance(scaled(model.curves.shapes, variances))
    blocks = np.array([covariance[k * size :, k * size :][:size, :size] for k in range(count)])
    basis = state.problem.fine.basis.at(grid).T
    heights, slopes = (
        np.maximum(np.sum(b @ blocks * b, axis=2), 0)
        for b in (basis, np.gradient(basis, grid, axis=0))
    )
    sure_rows = (at.mass * at.membership).sum(axis=1)
    spare = at.mass.sum(axis=1) - model.curves.freedom
    if not model.parts.separate_noise:
        sure_rows, spare = np.full(count, sure_rows.sum()), np.full(count, spare.sum())
    # A sharp edge in the noise was fitted to few rows, so it tells less than it seems to.
    kurtosis = (at.mass * at.score**4).sum(axis=1) / (
        at.mass.sum(axis=1) * information.per_row**2 + 1e-300
    )
    fitted = (model.curves.freedom.sum() + 3 * np.count_nonzero(model.noise.masses)) / at.mass.sum()
    heights *= 1 + np.clip(6 * (kurtosis - 3) * fitted, 0, 0.6)[:, None]
    # A curve is the noise's mean, which is known less well than the place of its sharpest edge.
    level = np.maximum(model.noise.sds**2 - 1 / information.per_row, 0) / (sure_rows + 1)
    if at.offsets is not None:
        groups = group_shares(state).sum(axis=1)
        level += model.noise.between * model.noise.sds**2 / np.maximum(groups - 1, 0.5)
        sure_rows = np.sqrt(sure_rows * groups)
    heights += level[:, None] * spread**2

    weights = model.weights
    odds = (np.eye(count) - weights) / (1 - weights[:, None] + 1e-12)  # d logit λ / d log weights
    logs = covariance[count * size : -1, count * size : -1]
    half = 1.96 * np.sqrt(np.maximum(np.sum(odds @ logs * odds, axis=1), 0))
    return Uncertainty(
        errors=np.sqrt(heights).T * frame.y_scale,
        weight_intervals=expit(logit(weights)[:, None] + np.outer(half, [-1, 1])),
        slope_errors=np.sqrt(slopes).T * frame.y_scale / (frame.x_high - frame.x_low),
        freedom=np.maximum(spare, 2),
        noise_rows=np.maximum(sure_rows, 2),
    )

"""`method="likelihood"`: search on a sample, finish on all rows, and measure the uncertainty."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from unbraid.arrays import Array
from unbraid.core.progress import Progress
from unbraid.core.regression.climb import climb, reshape
from unbraid.core.regression.count import choose_count, needless_pair
from unbraid.core.regression.estimate import CurveEstimate, Uncertainty
from unbraid.core.regression.gather import Columns, Guide, gather, needs_cells
from unbraid.core.regression.information import Information
from unbraid.core.regression.model import Problem, State
from unbraid.core.regression.parts import Allowed, add_parts
from unbraid.core.regression.polish import polish
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.regression.search import is_doubtful, moved, plain_search, wide_search, widened
from unbraid.core.regression.smooth import Tuning, scaled
from unbraid.core.regression.splines import Design, spread_points
from unbraid.core.regression.swaps import close_calls, untangle
from unbraid.core.sample import Sample
from unbraid.options import RegressionOptions
from unbraid.results.diagnostics import Candidate, Convergence, Settings

_SEARCH_ROWS = 4000


def estimate_by_likelihood(
    sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> tuple[CurveEstimate, State]:
    rows = gather(sample, frame)
    floor = max(frame.floor, (options.sigma or 0) / frame.y_scale)
    few = rows.thinned(max(_SEARCH_ROWS, 1000 * (options.n_components or 0)))
    size = int(np.clip(few.size // 6, 10, 30))
    problem = Problem(few, frame, size, floor, lambda: progress("searching", 0.1))

    def allowed(count: int) -> Allowed:
        return Allowed.of(options, count, few.size)

    scores: dict[int, float] = {}
    needless = rival = None
    if count := options.n_components:
        state = plain_search(problem, count, allowed(count))
        if is_doubtful(state, allowed(count)):
            state = wide_search(state, allowed(count))
        if count > len(sample.label_names):
            needless = needless_pair(state, allowed(max(count - 1, 1)))
    else:
        choice = choose_count(problem, allowed, max(len(sample.label_names), 1))
        state, scores, rival, count = (
            choice.state,
            choice.scores,
            choice.rival,
            choice.state.model.count,
        )

    if few is not rows:
        rows = gather(sample, frame, _guide(state, rows.size)) if needs_cells(sample) else rows
        state = _on_all_rows(state, rows, allowed(count), progress)
    calls = _close_calls(state) if few is rows else []
    state, convergence = polish(widened(state))
    progress("measuring uncertainty", 0.9)
    ranked = sorted(scores, key=lambda k: (-scores[k], k != count))
    candidates = [Candidate(n_components=k, score=scores[k]) for k in ranked]
    estimate = _estimate(state, options, convergence)
    return replace(
        estimate,
        candidates=candidates,
        needless_pair=needless,
        rival_count=rival,
        close_calls=calls,
    ), state


def _close_calls(state: State) -> list[tuple[set[int], float, float]]:
    x = state.problem.frame.original_x(state.problem.rows.x)
    return [
        (set(swap.pair), x[cut], odds)
        for swap, odds in close_calls(state)
        for cut in (swap.start, swap.stop)
        if cut < len(x)
    ]


def _guide(state: State, size: float) -> Guide:
    fineness = np.clip(size / 300_000, 1, 50) ** 0.2  # The cells' bias must stay below the error.
    model, noise = state.model, state.model.noise
    columns = Columns(state.problem.frame, int(fineness * max(200, 5 * state.problem.size)))
    heights = Design(state.problem.fine.basis, columns.edges).evaluate(model.curves.coefficients)
    finest = np.where(noise.masses > 0.05, noise.sigmas, np.inf).min(axis=1)
    scales = np.minimum(noise.sds, 3 * finest) * state.at_rows.spread.min(axis=1)
    return Guide(columns, heights, scales * np.ones(model.count), 0.06 / fineness)


def _on_all_rows(state: State, rows: Rows, allowed: Allowed, progress: Progress) -> State:
    """Carry the search's answer to all rows, which may show what the sample could not."""
    size = max(state.problem.size, int(6 * np.log10(rows.size) + 16))
    problem = replace(state.problem, rows=rows, size=size, tick=lambda: progress("refining", 0.6))
    state = widened(climb(reshape(climb(moved(state, problem), 1)), 1))
    return add_parts(untangle(state, least=-3), allowed)


def on_grid(state: State, grid: Array) -> tuple[Array, Array, Array]:
    """(K, points) mean curves, weights and spread at standard x."""
    problem, model = state.problem, state.model
    coarse, ones = Design(problem.coarse.basis, grid), np.ones((model.count, len(grid)))
    weights = model.weights[:, None] if model.log_weights is None else model.local_weights(coarse)
    spread = 1.0 if model.log_spread is None else model.spread(coarse, problem.floor)
    heights = Design(problem.fine.basis, grid).evaluate(model.curves.coefficients)
    return heights + spread * model.noise.means[:, None], weights * ones, spread * ones


def _estimate(state: State, options: RegressionOptions, convergence: Convergence) -> CurveEstimate:
    frame, model, parts = state.problem.frame, state.model, state.model.parts
    grid = spread_points(frame.x_quantiles, options.grid_size)
    heights, weights, spread = on_grid(state, grid)
    noises = [d.transformed(-d.mean * frame.y_scale, frame.y_scale) for d in model.noise.densities]
    settings = Settings(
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
    # A curve is the noise's mean, which is known less well than the place of its sharpest edge.
    level = np.maximum(model.noise.sds**2 - 1 / information.per_row, 0) / (sure_rows + 1)
    level += model.noise.sds**2 * (state.design_effect - 1) / (at.mass.sum(axis=1) + 1)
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
        noise_rows=np.maximum(sure_rows / state.design_effect, 2),
    )

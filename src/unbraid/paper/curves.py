"""The estimator of a mixed regression, and the choice of what the paper takes as known."""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from unbraid.arrays import Array, read_column
from unbraid.errors import InputError
from unbraid.options import MAX_COMPONENTS, RegressionOptions
from unbraid.paper.denoise import Sets
from unbraid.paper.kernel import Histogram, JointTable
from unbraid.paper.mixture import GAP_CHARGE, Progress, decompose, ranked
from unbraid.paper.regression import Regression

_WINDOW_SCALE = 0.27  # With 500 rows a window then holds 40: a few for each curve.
_WINDOW_RATE = -0.3  # Near the −⅓ that balances a slope's smear against the noise.
_SCORED_WINDOWS = 24  # Enough to compare models across x, at a cost that does not grow with n.
_SCANNED_POINTS = 60  # Values of x that are looked at for x0: a stretch of 2% is not missed.
_TRIED_POINTS = 4  # The best of those: gaps among few rows are too noisy to trust the widest.
_LEVELS = np.linspace(0.02, 0.98, 33)  # Quantiles 3% apart, so that stray rows close no gap.
_SLACK = 0.05  # Of the range of x: a round x0 may lie this far outside it.
_CURVE_CHARGE = 0.03  # Log-likelihood a row: a needless curve gains it from the others' smear.


@dataclass(frozen=True)
class CurvesEstimate:
    model: Regression  # x0, the mixture there with its weights and tuning, and the noises.
    grid: Array
    heights: Array  # (grid, K)
    x_bandwidth: float
    scores: dict[int, float]  # Log-likelihood for each K compared, less the best; best first.
    rounds: int  # Of the search for the heights, which runs until no x improves.


def estimate_curves(
    x: Array,
    y: Array,
    counts: Array | None,
    resolution: float,
    options: RegressionOptions,
    progress: Progress,
) -> CurvesEstimate:
    """Weights and noise at a point of separation, then the curves at each x (Theorem 4.1).

    The rows have no strays, and y is rounded to `resolution`. Departure: the windows lie h / 2
    apart, where there are rows, and straight lines join their estimates.
    """
    table = JointTable(x, y, counts, resolution)
    # h → 0 in x, while the rows within h in both x and y grow (Proposition 4.3).
    bandwidth = options.x_bandwidth or table.x.span * _WINDOW_SCALE * table.size**_WINDOW_RATE
    model, scores = _choose_model(table, bandwidth, options, progress)
    progress("fitting curves", 0.6)
    grid = np.linspace(x.min(), x.max(), options.grid_size)
    number = round(min(2 * table.x.span / bandwidth + 2, table.x.cells))
    points = table.occupied(np.linspace(grid[0], grid[-1], number))
    windows = table.windows(points, bandwidth, len(model.noises))
    found, rounds = model.heights(windows, table.size)
    heights = np.column_stack([np.interp(grid, points, curve) for curve in found.T])
    return CurvesEstimate(model, grid, heights, bandwidth, scores, rounds)


def _choose_model(
    table: JointTable, bandwidth: float, options: RegressionOptions, progress: Progress
) -> tuple[Regression, dict[int, float]]:
    """The x0, form of noise and K that best explain windows spread across x, and K's scores."""
    number = int(np.clip(table.x.span / (2 * bandwidth), 1, _SCORED_WINDOWS))
    points = table.x.low + table.x.span * (np.arange(number) + 0.5) / number
    windows = table.windows(points, bandwidth, 1)
    models: dict[int, Regression] = {}
    scores: dict[int, float] = {}

    def scored(model: Regression) -> tuple[float, Regression]:
        """Log-likelihood, less a charge for each curve and half of one for separate noise."""
        progress("finding a point of separation", len(scores) / (2 * MAX_COMPONENTS))
        curves = len(model.noises) + (not model.shared) / 2
        return model.log_likelihood(windows) - _CURVE_CHARGE * windows.size * curves, model

    for count in [options.n_components] if options.n_components else range(1, MAX_COMPONENTS + 1):
        trials = []
        for x0, running in _points_of_separation(table, bandwidth, count, options.x0):
            mixture = decompose(Histogram(table.y, running), count, options)
            trials.append(scored(Regression(x0, mixture, options.noise != "separate")))
        if options.noise == "auto" and count > 1:
            trials.append(scored(replace(max(trials, key=itemgetter(0))[1], shared=False)))
        scores[count], models[count] = max(trials, key=itemgetter(0))
        if options.n_components:
            return models[count], {}
        if all(model.mixture.supported < count for _, model in trials):  # No x0 shows K groups.
            scores[count] = min(scores[count], scores[count - 1] - GAP_CHARGE)
        elif count == 2:  # Parallel curves fit no better than one with two-peaked noise.
            scores[1] = min(scores[1], scores[2] - GAP_CHARGE)
        if count > 2 and scores[count] < max(scores.values()):
            break
    return models[max(scores, key=scores.__getitem__)], ranked(scores)


def _points_of_separation(
    table: JointTable, bandwidth: float, count: int, given: float | str | None
) -> list[tuple[float, Array]]:
    """The x0 given, or the few x that come nearest to Assumption 1; each with its window."""
    axis, reach = table.x, min(bandwidth, table.x.span / 2)
    x = axis.low + np.linspace(reach, axis.span - reach, _SCANNED_POINTS)
    if given is not None:
        x = read_column([given], "x0")[0]
        if not -_SLACK <= (x[0] - axis.low) / axis.span <= 1 + _SLACK:
            remedy = "Give a value in the range of x, or leave x0 out."
            raise InputError("invalid_option", f"x0 cannot be {given!r}.", remedy, field="x0")
    windows = table.windows(x, bandwidth, count)
    cells = table.y.cell(windows.quantiles(_LEVELS)).astype(float)
    groups = [Sets(starts, starts + 1).linked(count) for starts in cells]
    separations = np.array([g.gaps.min(initial=table.y.cells) / g.diameter for g in groups])  # (13)
    best = np.argsort(-separations, kind="stable")[:_TRIED_POINTS]
    return [(float(x[i]), windows.running[i]) for i in best]

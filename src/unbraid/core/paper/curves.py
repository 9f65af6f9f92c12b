"""The estimator of a mixed regression (sections 4.2 and 6), in and out of the unit square."""

from datetime import datetime

import numpy as np

from unbraid.arrays import read_column, to_dates
from unbraid.core.paper import kernel
from unbraid.core.paper.regression import Problem
from unbraid.core.paper.selection import choose_model
from unbraid.core.paper.tuning import Tuning
from unbraid.core.progress import Progress, part_of
from unbraid.core.regression.estimate import CurveEstimate
from unbraid.core.sample import Sample
from unbraid.core.screening import screen
from unbraid.errors import InputError
from unbraid.options import RegressionOptions

_PROBED_ROWS = 50_000  # Enough to see how y is rounded.


def estimate_curves(
    sample: Sample, options: RegressionOptions, progress: Progress
) -> CurveEstimate:
    """Weights and noise at a point of separation, then the curves at each x (Theorem 4.1)."""
    assert sample.x is not None
    left, width = float(sample.x.min()), float(np.ptp(sample.x)) or 1.0
    rounding = _rounding(sample)
    bottom, height = float(sample.y.min()) - rounding, float(np.ptp(sample.y)) + 2 * rounding or 1.0
    x_cells = kernel.cell_of((sample.x - left) / width)
    y_cells = kernel.cell_of((sample.y - bottom) / height)
    x_bandwidth = options.x_bandwidth or width * _relative_bandwidth(sample.size)
    problem = Problem(
        table=kernel.JointTable.of(x_cells, y_cells, sample.counts, rounding / height),
        x_bandwidth=min(x_bandwidth / width, 1.0),
        floor=max(rounding / height / 2, 1 / kernel.CELLS),
        given=Tuning.given(options, bottom, height),
    )
    x0 = None if options.x0 is None else _locate(options.x0, sample.x_is_time, left, width)
    model, candidates = choose_model(problem, options, x0, part_of(progress, 0, 0.6))
    progress("fitting curves", 0.6)
    grid = np.linspace(0, 1, options.grid_size)
    curves, convergence = problem.curves(model, grid)
    x0 = left + width * model.x0
    chosen = {
        "noise": "shared" if model.shared else "separate",
        "varying_weights": False,
        "varying_spread": False,
        "x0": to_dates(x0).item() if sample.x_is_time else x0,
        "x_bandwidth": x_bandwidth,
    }
    return CurveEstimate(
        grid=left + width * grid,
        curves=bottom + height * curves,
        weights=model.mixture.weights,
        noises=[noise.transformed(scale=height) for noise in model.noises],
        settings=model.mixture.tuning.report(bottom, height, rounding).model_copy(update=chosen),
        convergence=convergence,
        candidates=candidates,
    )


def _relative_bandwidth(size: float) -> float:
    """h in x. It shrinks while the rows in a window grow, as Proposition 4.3 asks."""
    return float(0.27 * size**-0.3)


def _rounding(sample: Sample) -> float:
    """The step to which y is rounded; 0 if it is not, or if it has two values only."""
    probe = sample.select(slice(None, None, 1 + len(sample.y) // _PROBED_ROWS))
    column = screen(probe.y, probe.counts)
    return column.resolution if column.resolution < 0.75 * (column.high - column.low) else 0.0


def _locate(x0: float | str | datetime, is_time: bool, left: float, width: float) -> float:
    """x0 as a share of the range of x. With dates, a number is seconds since 1970."""
    share = float(read_column([x0], "x0")[0][0] - left) / width
    if not -0.05 <= share <= 1.05:
        remedy = f"Give a {'date' if is_time else 'number'} in the range of x, or leave x0 out."
        raise InputError("invalid_option", f"x0 cannot be {x0!r}.", remedy, field="x0")
    return min(max(share, 0.0), 1.0)

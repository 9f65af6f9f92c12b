"""The start for one column: a Gaussian for each run of neighbouring cells."""

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.shapes import ROWS_PER_PIECE, Histogram
from unbraid.model.shape import GAUSSIAN, log_width

_MOST_BOUNDS = 128  # At which a run may end. The work grows with their square.


def runs(histogram: Histogram, counts: Array, floor: float, detail: float) -> Array:
    """(pieces, 3) Gaussians for the runs of cells that suit one best, by dynamic programming.

    A run of n rows with the variance v adds n log(n / √v) to the classification likelihood.
    Each must gain `detail` for every row, beyond its parameters' charge.
    """
    cells, order = histogram.cells, histogram.order
    blur = histogram.family.grain(cells.y, cells) ** 2 + floor**2
    if cells.lower is not None:
        blur = blur + np.minimum(cells.intervals[1], histogram.range[1] / 10) ** 2 / 3
    y = cells.y - histogram.range[0]
    sums = np.cumsum((counts * [np.ones(len(y)), y, y * y + blur])[:, order], axis=1)
    sums = np.c_[np.zeros(3), sums[:, :: -(len(y) // _MOST_BOUNDS + 1)][:, ::-1]]
    rows, totals, squares = sums[:, :, None] - sums[:, None]  # By each run's end and start.
    is_run, rows = rows >= min(ROWS_PER_PIECE, sums[0, -1]), np.maximum(rows, 1e-9)
    means = totals / rows
    sds = np.sqrt(np.maximum(squares / rows - means**2, floor**2))
    charge = GAUSSIAN * np.log(cells.size + 1) + detail * cells.size
    gains = np.where(is_run, rows * np.log(rows / sds) - charge, -np.inf)
    best = np.r_[0, np.full(len(rows) - 1, -np.inf)]
    while ((longer := (gains + best).max(axis=1)) > best).any():
        best = np.maximum(best, longer)
    starts, end, pieces = (gains + best).argmax(axis=1), len(rows) - 1, []
    while end:
        run, end = (end, starts[end]), starts[end]
        middle = histogram.range[0] + means[run]
        pieces.append([np.log(rows[run] / cells.size), middle, log_width(sds[run], floor)])
    return np.array(pieces)

"""The density of one column, before it is parted into groups."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.fitting.shapes import EQUAL, Histogram, ShapeFit, grown, merged
from unbraid.fitting.valleys import cuts, partition
from unbraid.model.shape import BELL, GAUSSIAN, Shape, log_width

_OUTLINE_DETAIL = 8e-3  # The gain per row below which detail waits until the peaks are known.
_SURE = 6.0  # No piece is tried across a valley with this clarity.
_SKEWED = 2.5  # The standard errors of skewness at which a lone Gaussian is tried as a bell.
_PASSES = 2


def outline(histogram: Histogram, floor: float, points: Array, piled: Mask) -> ShapeFit:
    """Gaussians enough to show the peaks, beside a point mass at each of `points`.

    `piled` (points, cells) says which cell holds each.
    """
    cells = histogram.cells
    rest = cells.counts * ~piled.any(axis=0)
    masses = np.log(piled @ cells.counts / cells.size)
    if not rest.any():
        return ShapeFit(histogram, Shape(masses, floor, points=points)).climbed()
    middle = rest @ cells.y / rest.sum()
    sd = np.sqrt(rest @ (cells.y - middle) ** 2 / rest.sum())
    width = log_width(sd or histogram.range[1] / 10, floor)
    parameters = np.r_[np.log(rest.sum() / cells.size), middle, width, masses]
    # The background joins once the peaks are found, lest it take a group for itself.
    bare = replace(cells, log_background=cells.log_background - np.log(cells.size))
    first = ShapeFit(replace(histogram, cells=bare), Shape(parameters, floor, points=points))
    shape = grown(first.refitted(first.shape, _OUTLINE_DETAIL), _OUTLINE_DETAIL).shape
    return ShapeFit(histogram, shape, 1 / np.sqrt(cells.size) / 10).refitted(
        shape, _OUTLINE_DETAIL / 10
    )


def refined(fit: ShapeFit) -> list[ShapeFit]:
    """Each density that was tried, best first: peaks as single pieces, and with finer detail."""
    tried = [fit]

    def better(trial: ShapeFit) -> bool:
        tried.append(trial)
        return trial.evidence > fit.evidence

    refused: set[bytes] = set()
    for _ in range(_PASSES):
        while (trial := _simpler(fit, refused)) is not None:
            fit = trial if better(trial) else fit
        if not better(trial := grown(fit)):
            break
        fit = trial
    if len(fit.shape.gaussians) == len(fit.shape.starts) > 1:
        tried.append(ShapeFit(replace(fit.histogram, alike=EQUAL), fit.shape, fit.stray).climbed())
    return sorted(tried, key=lambda fit: -fit.evidence)


def gaussians(histogram: Histogram, floor: float, count: int) -> list[ShapeFit]:
    """The simplest shapes for `count` groups: a Gaussian each, of equal widths or like ones."""
    ranked = histogram.quantile((np.arange(count) + 0.5) / count)
    spaced = np.interp(np.linspace(0, 1, count), [0, 1], histogram.quantile(np.array([0.03, 0.97])))
    fits = []
    for positions in (ranked, spaced):
        width = log_width(np.ptp(spaced) / count / 2 or 0.3, floor)
        pieces = np.broadcast_arrays(-np.log(count), positions, width)
        shape = Shape(np.transpose(pieces).ravel(), floor)
        fits.append(ShapeFit(replace(histogram, alike=EQUAL), shape).climbed())
    equal = max(fits, key=lambda fit: fit.evidence)
    return [equal, ShapeFit(histogram, equal.shape, equal.stray).climbed()]


def _simpler(fit: ShapeFit, refused: set[bytes]) -> ShapeFit | None:
    """The next trial with plainer pieces: without an idle one, or with one for a whole peak."""
    shape, cells = fit.shape, fit.histogram.cells
    pieces = np.arange(len(shape.starts))
    is_point = pieces >= len(pieces) - len(shape.points)

    def is_new(which: Mask, size: int) -> bool:
        held = fit.piece_rows[which].sum(axis=0) > cells.counts / 2
        key = bytes([size, which.sum()]) + np.packbits(held[:: len(held) // 16 + 1]).tobytes()
        return key not in refused and not refused.add(key)  # type: ignore[func-returns-value]

    found = cuts(shape, fit.histogram.family, cells.size)
    partitions = partition(found, shape.masses)
    for least in (_SURE, 0.0):
        groups = partitions[min(sum(cut.clarity > least for cut in found), len(partitions) - 1)][0]
        for group in range(groups.max() + 1):
            which = (groups == group) & ~is_point
            is_lone = which.sum() == 1 and which[: len(shape.gaussians)].any()
            if (which.sum() > 1 or (is_lone and _is_skewed(fit, which))) and is_new(which, BELL):
                trial = merged(fit, which, BELL)
                if np.abs(trial.shape.bells[0, 4:]).max() < 0.1 and is_new(which, GAUSSIAN):
                    return max(trial, merged(fit, which, GAUSSIAN), key=lambda t: t.evidence)
                return trial
    # One Gaussian that is wider than the data may stand in for a tail past each end.
    middle, length = fit.histogram.range
    for piece in np.flatnonzero(shape.gaussians[:, 2] > np.log(length / 2)):
        if is_new(pieces == piece, 1):
            halves, log_mass = shape.select(pieces != piece), shape.gaussians[piece, 0] - np.log(2)
            for end in middle + length * np.array([-0.5, 0.5]):
                halves = halves.with_piece(np.array([log_mass, end, np.log(length / 6)]))
            return ShapeFit(fit.histogram, halves, fit.stray).climbed()
    # A piece within one cell may be its neighbour's edge, and a light piece may be strays.
    is_pile = fit.piece_rows.max(axis=1) > 0.7 * fit.piece_rows.sum(axis=1)
    for piece in np.flatnonzero((is_pile | (shape.masses < 0.05)) & ~is_point.all()):
        if (~is_point & (pieces != piece)).any() and is_new(pieces == piece, 0):
            stray = fit.stray + shape.masses[piece] * ~is_pile[piece]
            return ShapeFit(fit.histogram, shape.select(pieces != piece), stray).climbed()
    return None


def _is_skewed(fit: ShapeFit, pieces: Mask) -> bool:
    """A Gaussian sample's skewness has the variance 6 / n."""
    rows, y = fit.piece_rows[pieces].sum(axis=0) + 1e-12, fit.histogram.cells.y
    deviations = y - rows @ y / rows.sum()
    squares, cubes = rows @ deviations**2, rows @ deviations**3
    return bool(cubes**2 * rows.sum() ** 2 > _SKEWED**2 * 6 * squares**3)

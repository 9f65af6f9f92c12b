"""The density of one column, before it is parted into groups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array, Mask
from unbraid.fitting.shape_prior import BLUR, EQUAL, SKEW_SD, TAILS_SD
from unbraid.fitting.shapes import Histogram, ShapeFit, grown
from unbraid.fitting.starts.runs import runs
from unbraid.fitting.valleys import cuts, partition
from unbraid.model.shape import BELL, Shape, log_width

_OUTLINE_DETAIL = 8e-3  # The gain per row below which detail waits until the peaks are known.
_SURE = 6.0  # No piece is tried across a valley with this clarity.
_UNLIKE_NORMAL = 3.0  # The gain that skewness and kurtosis must promise before a bell is tried.
_PLAIN = 0.1  # A bell whose a and b are smaller is tried as a Gaussian.
_MOST_BENT = np.array([3 * SKEW_SD, TAILS_SD])  # The largest a and b with which one starts.
_HOPE = 10.0  # The log likelihood that one σ for all may lose, and yet have the higher evidence.
_MARKS = np.arange(-2.0, 3.0)  # The normal scores at whose quantiles a bell is first fitted.
_PARABOLA = np.linalg.pinv(np.vander(_MARKS[1:] - 0.5, 3, increasing=True))


def outline(histogram: Histogram, floor: float, points: Array, piled: Mask) -> ShapeFit:
    """Gaussians enough to show the peaks, beside a point mass at each of `points`.

    `piled` (points, cells) says which cell holds each.
    """
    cells = histogram.cells
    rest = cells.counts * ~piled.any(axis=0)
    masses = np.log(piled @ cells.counts / cells.size)
    if not rest.any():
        return ShapeFit(histogram, Shape(masses, floor, points=points)).climbed()
    shape = Shape(
        np.r_[runs(histogram, rest, floor, _OUTLINE_DETAIL).ravel(), masses], floor, points=points
    )
    first = ShapeFit(histogram, shape, 1 / np.sqrt(cells.size) / 10).climbed(detail=_OUTLINE_DETAIL)
    return grown(first, _OUTLINE_DETAIL)


def refined(fit: ShapeFit) -> list[ShapeFit]:
    """Each density that was tried, best first: peaks as single pieces, and with finer detail."""
    tried, seen = [fit], set[bytes]()

    def better(trial: ShapeFit) -> bool:
        tried.append(trial)
        return trial.evidence > fit.evidence

    while simpler := next(filter(better, _simpler(fit, seen)), None):
        fit = simpler
    if (trial := grown(fit)) is not fit and better(trial):
        fit = trial
    if len(places := fit.shape.starts[fit.shape.layout.sizes > 1] + 2) > 1:
        parameters, masses = fit.shape.parameters.copy(), fit.shape.masses[: len(places)]
        parameters[places] = np.average(parameters[places], weights=masses)
        shape = replace(fit.shape, parameters=parameters)
        histogram = replace(fit.histogram, alike=EQUAL)
        tried.append(ShapeFit(histogram, shape, fit.stray).climbed(rival=fit.objective - _HOPE))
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


def _simpler(fit: ShapeFit, seen: set[bytes]) -> Iterator[ShapeFit]:
    """Trials with plainer pieces, other than those `seen`: one for a whole peak, or one fewer."""
    shape, cells = fit.shape, fit.histogram.cells
    pieces = np.arange(len(shape.starts))
    is_point = pieces >= len(pieces) - len(shape.points)

    def is_new(which: Mask, size: int) -> bool:
        held = fit.piece_rows[which].sum(axis=0) > cells.counts / 2
        key = bytes([size, which.sum()]) + np.packbits(held[:: len(held) // 16 + 1]).tobytes()
        return key not in seen and not seen.add(key)  # type: ignore[func-returns-value]

    found = cuts(shape, fit.histogram.family, cells.size)
    partitions = partition(found, shape.masses)
    for least in (_SURE, 0.0):
        groups = partitions[min(sum(cut.clarity > least for cut in found), len(partitions) - 1)][0]
        peaks = [peak for k in range(groups.max() + 1) if (peak := (groups == k) & ~is_point).any()]
        changes = [
            (peak, piece)
            for peak in peaks
            if shape.layout.sizes[peak].tolist() != [len(piece := _piece(fit, peak))]
            and is_new(peak, len(piece))
        ]
        for chosen in [changes] * (len(changes) > 1) + [[change] for change in changes]:
            plainer = shape.select(~np.any([peak for peak, _ in chosen], axis=0))
            yield fit.refitted(reduce(Shape.with_piece, (piece for _, piece in chosen), plainer))
    # A piece within one cell may be its neighbour's edge, and a light piece may be strays.
    is_pile = fit.piece_rows.max(axis=1) > 0.7 * fit.piece_rows.sum(axis=1)
    for index in np.flatnonzero((is_pile | (shape.masses < 0.05)) & ~is_point.all()):
        if (~is_point & (pieces != index)).any() and is_new(pieces == index, 0):
            stray = fit.stray + shape.masses[index] * ~is_pile[index]
            yield ShapeFit(fit.histogram, shape.select(pieces != index), stray).climbed()


def _piece(fit: ShapeFit, pieces: Mask) -> Array:
    """One piece for the rows of some: a Gaussian, unless Jarque and Bera's test asks for a bell."""
    rows = fit.piece_rows[pieces].sum(axis=0) + 1e-12
    y, floor = fit.histogram.cells.y, fit.shape.floor
    size, log_mass = rows.sum(), np.log(fit.shape.masses[pieces].sum())
    mean = rows @ y / size
    sd = np.sqrt(rows @ (y - mean) ** 2 / size + floor**2)
    skewness, kurtosis = rows @ np.vander((y - mean) / sd, 5, increasing=True)[:, 3:] / size
    own = fit.shape.parameters[pieces.repeat(fit.shape.layout.sizes)]
    is_plain = pieces.sum() == 1 and len(own) == BELL and np.abs(own[4:]).max() < _PLAIN
    if is_plain or size * (skewness**2 / 12 + (kurtosis - 3) ** 2 / 48) < _UNLIKE_NORMAL:
        return np.array([log_mass, mean, log_width(sd, floor)])
    # log(dy/dz) = log s + a z + b z², through the quantiles at z = −2, …, 2.
    marks = fit.histogram.quantile(ndtr(_MARKS), rows)
    rate, skew, tails = _PARABOLA @ np.log(np.diff(marks) + floor)
    return np.array(
        [log_mass, marks[2], rate + BLUR, rate, *np.clip([skew, tails], -_MOST_BENT, _MOST_BENT)]
    )

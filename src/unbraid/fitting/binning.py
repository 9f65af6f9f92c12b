"""From a sample to the few rows that a fit works on: distinct rows, cells, or a thinned draw.

Neither the order of the rows nor how they are counted leaves a trace.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting.sample import Sample
from unbraid.model.data import Data

MOST_ROWS = 40_000  # Beyond this, (x, y) rows are gathered into cells.
_BLOCK = 1 << 16  # Rows that are binned at once, to bound the memory.
_TICKS = 1 << 16  # Strips start at multiples of 1 / _TICKS, so that a table can look them up.
_GOLDEN = (np.sqrt(5) - 1) / 2  # Its multiples never fall into step with a cycle.
_BINS, _ROWS_PER_BIN = 16, 60  # Of a covariate; a draw keeps that many rows of a rare bin.
NEARLY_HALF = 0.49371  # Never lands on a rounded value, where float error would pick the side.
_SMOOTHING = 0.07  # Of the distances between spread points, as a share of their number.


def spread_points(quantiles: Array, count: int) -> Array:
    """`count` points from 0 to 1, at smoothly changing distances, closer where x is dense."""
    along = np.linspace(0, 1, len(quantiles))
    points = np.interp(along, (along + quantiles) / 2, quantiles)
    middles = np.linspace(0, 1, count - 1)
    kernel = np.exp(-0.5 * ((middles[:, None] - along[1:]) / _SMOOTHING) ** 2)
    widths = np.exp(kernel @ np.log(np.maximum(np.diff(points), 1e-5)) / kernel.sum(axis=1))
    return np.concatenate([[0], np.cumsum(widths)[:-1] / widths.sum(), [1]])


def drawn_rows(data: Data, most: int) -> Indices:
    """At most `most` rows of equal standing, spread evenly but out of step with any cycle."""
    if data.size <= most and (data.counts == 1).all():
        return np.arange(len(data))
    steps = np.arange(min(most, max(round(data.size), 1)))
    jitter = 0.5 if data.size <= most else (steps * steps * _GOLDEN + 0.5) % 1
    return np.cumsum(data.counts).searchsorted((steps + jitter) * data.size / len(steps))


def thinned(data: Data, most: int, fair: bool = False) -> Data:
    """About `most` rows, of whole subjects. Unless `fair`, labelled and rare rows stay as well."""
    if len(data) <= most and (fair or data.subject is not None or data.size <= 2 * most):
        return data
    if data.subject is not None and data.subject.max() >= most // 10:
        return data.select(data.subject * _GOLDEN % 1 < most / len(data))
    if fair and data.subject is not None:
        return data
    counts = np.bincount(drawn_rows(data, most), minlength=len(data)).astype(np.float64)
    if not fair and data.label is not None and (data.label >= 0).sum() <= most:
        counts = np.where(data.label >= 0, np.maximum(counts, 1), counts)
    for x in data.covariates if not fair and not data.is_ordered else ():
        lots = np.arange(len(x)) * _GOLDEN % 1
        counts = np.maximum(counts, lots < rarity(x)[bins(x)])
    return data.select(counts > 0, counts[counts > 0])


def bins(x: Array) -> Indices:
    """Of a covariate in standard units: each level, or each stretch of a number."""
    return (x * _BINS + NEARLY_HALF).astype(np.intp)


def rarity(x: Array) -> Array:
    """For each bin, the share of its rows that a draw must hold to say something of it."""
    rows = np.bincount(bins(x))
    return _ROWS_PER_BIN / np.where(rows, rows, np.inf)


def distinct(sample: Sample) -> Sample:
    """Each distinct row once, with its count, in ascending order of x and then of y."""
    keys = [
        key
        for key in (sample.group, sample.label, sample.sizes, sample.y, *sample.covariates)
        if key is not None
    ]
    order = np.argsort(keys[-1])
    if not np.diff(keys[-1][order]).all():
        order = np.lexsort(keys)
    starts = np.flatnonzero(np.r_[True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
    counts = np.ones(len(order)) if sample.counts is None else sample.counts[order]
    return replace(sample.select(order[starts]), counts=np.add.reduceat(counts, starts))


@dataclass(frozen=True)
class Guide:
    """Curves along which to lay cells, so that cells are fine where the noise is."""

    edges: Array  # Of strips of x.
    heights: Array  # (K, edges)
    scales: Array  # (K,) the finest detail around each curve.
    step: float  # The height of a cell, in units of asinh(residual / scale).
    reach: float  # The largest residual.


def cell_means(
    sample: Sample, standard: Callable[[Sample], tuple[Array, Array]], guide: Guide
) -> Sample:
    """Bin by x and by the residual from the nearest guide curve; keep counts and means.

    `standard` gives x and y in standard units, in which the cells are returned.
    """
    ticks = np.round(guide.edges * _TICKS).astype(np.intp)
    strip_of = np.repeat(np.arange(len(ticks) - 1, dtype=np.int16), np.diff(ticks))
    slopes = np.diff(guide.heights) / np.diff(guide.edges)
    levels = guide.heights[:, :-1] - slopes * guide.edges[:-1]
    curves, strips = slopes.shape
    reach = int(np.arcsinh(guide.reach / guide.scales.min()) / guide.step) + 1
    shape = (len(sample.label_names) + 1, strips, curves, 2 * reach + 1)
    # Stagger the strips' cells, lest the noise learn their lattice.
    origins = (reach + np.arange(strips) * _GOLDEN % 1).astype(np.float32)
    totals = np.zeros((3, int(np.prod(shape))))
    for start in range(0, len(sample.y), _BLOCK):
        block = sample.select(slice(start, start + _BLOCK))
        x, y = standard(block)
        # The small addition keeps rounding from moving a row off an edge.
        strip = strip_of.take((x * _TICKS + 1e-3).astype(np.intp), mode="clip").astype(np.intp)
        residual, nearest = y, np.zeros(len(y), dtype=np.intp)
        for k in range(curves):
            other = y - levels[k].take(strip) - slopes[k].take(strip) * x
            closer = np.abs(other) < np.abs(residual)
            residual = np.where(closer, other, residual) if k else other
            nearest = np.maximum(nearest, k * closer)
        level = np.arcsinh((residual / guide.scales.take(nearest)).astype(np.float32)) / guide.step
        level = np.clip(level + origins.take(strip), 0, 2 * reach).astype(np.intp)
        if block.label is not None:
            strip += (block.label + 1) * strips
        cell = (strip * curves + nearest) * shape[3] + level
        terms: tuple[Array | float, ...] = (
            (1.0, x, y) if (n := block.counts) is None else (n, n * x, n * y)
        )
        for total, values in zip(totals, terms, strict=True):
            np.add.at(total, cell, values)
    used = np.flatnonzero(totals[0])
    used = used[np.argsort((totals[1, used] / totals[0, used]).round(9), kind="stable")]
    counts, x, y = totals[:, used]
    label = None if sample.label is None else np.unravel_index(used, shape)[0] - 1
    return replace(sample, x=x / counts, y=y / counts, counts=counts, label=label)

"""From a sample to `Rows`: distinct rows when they are few, and cells when they are many."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbraid.arrays import Array, Indices
from unbraid.core.regression.rows import GOLDEN, Frame, Rows
from unbraid.core.regression.splines import spread_points
from unbraid.core.sample import Sample

MOST_ROWS = 40_000  # Beyond this, rows are gathered into cells.
_BLOCK = 1 << 16
_TICKS = 1 << 16  # Columns start at multiples of 1 / _TICKS, so that a table can look them up.


class Columns:
    """Strips of x, narrower where rows are dense."""

    def __init__(self, frame: Frame, count: int) -> None:
        ticks = np.unique(np.round(spread_points(frame.x_quantiles, count + 1) * _TICKS))
        self.edges = ticks / _TICKS
        self._table = np.repeat(
            np.arange(len(ticks) - 1, dtype=np.int16), np.diff(ticks).astype(int)
        )

    def of(self, x: Array) -> Indices:
        ticks = (x * _TICKS + 1e-3).astype(np.intp)  # Rounding never moves a row off an edge.
        return self._table.take(ticks, mode="clip").astype(np.intp)


@dataclass(frozen=True)
class Guide:
    """Curves along which to lay cells, so that cells are fine where the noise is."""

    columns: Columns
    heights: Array  # (K, edges)
    scales: Array  # (K,) the finest detail around each curve.
    step: float  # The height of a cell, in units of asinh(residual / scale).


def needs_cells(sample: Sample) -> bool:
    return len(sample.y) > MOST_ROWS and sample.group is None


def gather(sample: Sample, frame: Frame, guide: Guide | None = None) -> Rows:
    """The rows within the frame. Neither their order nor how they are counted leaves a trace."""
    if not needs_cells(sample):
        return _unstuck(_distinct(sample.select(frame.contains(sample)), frame), frame)
    if guide is None:
        columns = Columns(frame, 256)
        guide = Guide(columns, np.zeros((1, len(columns.edges))), np.ones(1), 1 / 200)
    return _unstuck(_cells(sample, frame, guide), frame)


def _distinct(sample: Sample, frame: Frame) -> Rows:
    assert sample.x is not None
    keys = [key for key in (sample.group, sample.label, sample.y, sample.x) if key is not None]
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.r_[True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
    counts = np.ones(len(order)) if sample.counts is None else sample.counts[order]
    first = order[starts]
    group = None
    if sample.group is not None:
        codes = np.where(sample.group[first] < 0, -1 - np.arange(len(first)), sample.group[first])
        group = np.unique_inverse(codes).inverse_indices
    label = None if sample.label is None else sample.label[first]
    x, y = frame.standard_x(sample.x[first]), frame.standard_y(sample.y[first])
    return Rows(x, y, np.add.reduceat(counts, starts), label, group)


def _cells(sample: Sample, frame: Frame, guide: Guide) -> Rows:
    """Bin by x and by the residual from the nearest guide curve; keep counts and means."""
    edges = guide.columns.edges
    slopes = np.diff(guide.heights) / np.diff(edges)
    levels = guide.heights[:, :-1] - slopes * edges[:-1]
    curves, columns = slopes.shape
    farthest = np.abs(frame.standard_y(np.array([frame.y_low, frame.y_high]))).max()
    reach = int(np.arcsinh(max(farthest, 2) / guide.scales.min()) / guide.step) + 1
    shape = (len(sample.label_names) + 1, columns, curves, 2 * reach + 1)
    # Stagger the columns' cells, lest the noise density learn their lattice.
    origins = (reach + np.arange(columns) * GOLDEN % 1).astype(np.float32)
    totals = np.zeros((3, int(np.prod(shape))))
    for start in range(0, len(sample.y), _BLOCK):
        block = sample.select(slice(start, start + _BLOCK))
        if not (inside := frame.contains(block)).all():
            block = block.select(inside)
        assert block.x is not None
        x, y = frame.standard_x(block.x), frame.standard_y(block.y)
        column = guide.columns.of(x)
        residual, nearest = y, np.zeros(len(y), dtype=np.intp)
        for k in range(curves):
            other = y - levels[k].take(column) - slopes[k].take(column) * x
            closer = np.abs(other) < np.abs(residual)
            residual = np.where(closer, other, residual) if k else other
            nearest = np.maximum(nearest, k * closer)
        level = np.arcsinh((residual / guide.scales.take(nearest)).astype(np.float32)) / guide.step
        level = np.clip(level + origins.take(column), 0, 2 * reach).astype(np.intp)
        if block.label is not None:
            column += (block.label + 1) * columns
        cell = (column * curves + nearest) * shape[3] + level
        terms: tuple[Array | float, ...] = (
            (1.0, x, y) if (n := block.counts) is None else (n, n * x, n * y)
        )
        for total, values in zip(totals, terms, strict=True):
            np.add.at(total, cell, values)
    used = np.flatnonzero(totals[0])
    used = used[np.argsort((totals[1, used] / totals[0, used]).round(9), kind="stable")]
    counts, x, y = totals[:, used]
    label = None if sample.label is None else np.unravel_index(used, shape)[0] - 1
    return Rows(x / counts, y / counts, counts, label)


def _unstuck(rows: Rows, frame: Frame) -> Rows:
    """Discount a single point that outnumbers whole strips of x around it, such as the repeats of
    a stuck sensor. It says nothing of any curve, yet one would bend to it for an endless gain."""
    if rows.counts.max() < 0.01 * rows.size:
        return rows
    column = np.unique_inverse(Columns(frame, 512).of(rows.x)).inverse_indices
    totals = np.bincount(column, rows.counts)
    around = np.delete(sliding_window_view(np.pad(totals, 5), 11), 5, axis=1).max(axis=1)
    usual = np.median(rows.counts)
    stuck = rows.counts > np.maximum(3 * around[column], max(0.01 * rows.size, 20 * usual))
    if len(totals) < 30 or not stuck.any():
        return rows
    counts = np.where(stuck, usual, rows.counts)
    return replace(rows, counts=counts, repeats=rows.size - counts.sum())

"""Rows in standard units and a canonical order, gathered into cells when there are many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.core.sample import Sample
from unbraid.core.screening import screen

MOST_ROWS = 40_000  # Beyond this, rows are gathered into cells.
_BLOCK = 1 << 17
_GOLDEN = (np.sqrt(5) - 1) / 2
_FINEST = 1e-5  # The narrowest noise, as a share of the data's scale.


@dataclass(frozen=True)
class Frame:
    """Standard units: x runs from 0 to 1, and the central 80% of y is 1 wide, around 0."""

    x_low: float
    x_high: float
    y_low: float
    y_high: float
    y_centre: float
    y_scale: float
    resolution: float
    x_quantiles: Array  # In standard units.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        assert sample.x is not None
        x = screen(sample.x, sample.counts, least_share=0.03)
        low, high = x.low, x.high
        quantiles = (x.quantile(np.linspace(0, 1, 201)) - low) / (high - low)
        del x  # A sorted copy of the column.
        y = screen(sample.y, sample.counts)
        return cls(low, high, y.low, y.high, y.centre, y.scale, y.resolution, quantiles)

    @property
    def floor(self) -> float:
        """The least σ: a rounded value is an interval, which finer noise would turn into a comb."""
        return max(0.5 * self.resolution / self.y_scale, _FINEST)

    def contains(self, sample: Sample) -> Mask:
        assert sample.x is not None
        inside = (self.x_low <= sample.x) & (sample.x <= self.x_high)
        return inside & (self.y_low <= sample.y) & (sample.y <= self.y_high)

    def standard_x(self, x: Array) -> Array:
        return (x - self.x_low) / (self.x_high - self.x_low)

    def standard_y(self, y: Array) -> Array:
        return (y - self.y_centre) / self.y_scale

    def original_x(self, x: Array) -> Array:
        return (1 - x) * self.x_low + x * self.x_high

    def original_y(self, y: Array) -> Array:
        return self.y_centre + y * self.y_scale


@dataclass(frozen=True)
class Rows:
    """Distinct rows, or cells of like rows, in ascending order of x."""

    x: Array
    y: Array
    counts: Array
    label: Indices | None = None  # The component, or -1.
    group: Indices | None = None  # Numbered from 0; a row in no group has one of its own.

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def votes(self) -> Array:
        """What each row counts for in the weights, where a group is one draw of a component."""
        if self.group is None:
            return self.counts
        return self.counts / np.bincount(self.group, self.counts)[self.group]

    def select(self, rows: Indices, counts: Array) -> Self:
        label = None if self.label is None else self.label[rows]
        group = None if self.group is None else np.unique_inverse(self.group[rows]).inverse_indices
        return type(self)(self.x[rows], self.y[rows], counts, label, group)

    def draw(self, most: int) -> Indices:
        """At most `most` rows of equal standing, spread evenly but out of step with any cycle."""
        if self.size <= most and (self.counts == 1).all():
            return np.arange(len(self.x))
        steps = np.arange(min(most, round(self.size)))
        jitter = 0.5 if self.size <= most else (steps * steps * _GOLDEN + 0.5) % 1
        return np.cumsum(self.counts).searchsorted((steps + jitter) * self.size / len(steps))

    def thinned(self, most: int) -> Self:
        """A sample of about `most` rows, which keeps labelled rows up to as many again."""
        if len(self.x) <= most:
            return self
        counts = np.bincount(self.draw(most), minlength=len(self.x)).astype(np.float64)
        if self.label is not None and (self.label >= 0).sum() <= most:
            counts = np.where(self.label >= 0, np.maximum(counts, 1), counts)
        return self.select(np.flatnonzero(counts), counts[counts > 0])


@dataclass(frozen=True)
class Guide:
    """Curves along which to lay cells, so that cells are fine where the noise is."""

    heights: Array  # (K, columns + 1), at evenly spaced x.
    scales: Array  # (K,) the finest detail around each curve.
    step: float  # The height of a cell, in units of asinh(residual / scale).


def needs_cells(sample: Sample) -> bool:
    return len(sample.y) > MOST_ROWS and sample.group is None


def gather(sample: Sample, frame: Frame, guide: Guide | None = None) -> Rows:
    """The rows within the frame. Neither their order nor how they are counted leaves a trace."""
    if needs_cells(sample):
        return _cells(sample, frame, guide or Guide(np.zeros((1, 513)), np.ones(1), 1 / 400))
    sample = sample.select(frame.contains(sample))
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
    curves, columns = len(guide.heights), guide.heights.shape[1] - 1
    rises = np.diff(guide.heights)
    reach = int(np.arcsinh(2 / guide.scales.min()) / guide.step) + 1
    shape = (len(sample.label_names) + 1, columns, curves, 2 * reach + 1)
    totals = np.zeros((3, int(np.prod(shape))))
    for start in range(0, len(sample.y), _BLOCK):
        block = sample.select(slice(start, start + _BLOCK))
        if not (inside := frame.contains(block)).all():
            block = block.select(inside)
        assert block.x is not None
        offset, y = frame.standard_x(block.x) * columns, frame.standard_y(block.y)
        column = np.minimum(offset.astype(np.intp), columns - 1)
        offset -= column
        residual, nearest = y, np.zeros(len(y), dtype=np.intp)
        for k in range(curves):
            other = y - guide.heights[k].take(column) - rises[k].take(column) * offset
            closer = np.abs(other) < np.abs(residual)
            residual = np.where(closer, other, residual) if k else other
            nearest = np.maximum(nearest, k * closer)
        level = np.arcsinh((residual / guide.scales.take(nearest)).astype(np.float32)) / guide.step
        level = np.clip(level + (reach + 0.5), 0, 2 * reach).astype(np.intp)
        if block.label is not None:
            column += (block.label + 1) * columns
        cell = (column * curves + nearest) * shape[3] + level
        counts = 1.0 if block.counts is None else block.counts
        for total, values in zip(totals, (counts, counts * offset, counts * residual), strict=True):
            np.add.at(total, cell, values)
    used = np.flatnonzero(totals[0])
    label, column, nearest, _ = np.unravel_index(used, shape)
    counts, offset, residual = totals[0, used], *(totals[1:, used] / totals[0, used])
    x = (column + offset) / columns
    y = guide.heights[nearest, column] + rises[nearest, column] * offset + residual
    order = np.argsort(x.round(9), kind="stable")
    known = None if sample.label is None else label[order] - 1
    return Rows(x[order], y[order], counts[order], known)

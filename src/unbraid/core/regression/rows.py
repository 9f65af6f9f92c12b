"""Rows in standard units and a canonical order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.core.sample import Sample
from unbraid.core.screening import screen

GOLDEN = (np.sqrt(5) - 1) / 2
_FINEST = 1e-5  # The narrowest noise, as a share of the data's scale.
_POINT_WIDTH = 1e-3  # That of a point mass. Any narrower, and its gain would drown all others.


@dataclass(frozen=True)
class Frame:
    """Standard units: x runs from 0 to 1, and the central 80% of y is 1 wide, around 0."""

    x_low: float
    x_high: float
    y_low: float
    y_high: float
    y_centre: float
    y_scale: float
    y_reach: float  # How far from 0 a curve may well lie.
    resolution: float
    has_point_mass: bool
    x_quantiles: Array  # In standard units.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        assert sample.x is not None
        x = screen(sample.x, sample.counts, least_share=0.03)
        low, high = x.low, x.high
        quantiles = (x.quantile(np.linspace(0, 1, 201)) - low) / (high - low)
        del x  # A sorted copy of the column.
        y = screen(sample.y, sample.counts)
        tied = bool(np.any(np.diff(y.quantile(np.linspace(0, 1, 101))) == 0))
        reach = max(1.5, np.abs(y.quantile(np.array([0.01, 0.99])) - y.centre).max() / y.scale)
        return cls(
            low, high, y.low, y.high, y.centre, y.scale, reach, y.resolution, tied, quantiles
        )

    @property
    def floor(self) -> float:
        """The least σ: a rounded value is an interval, which finer noise would turn into a comb."""
        finest = _POINT_WIDTH if self.has_point_mass and not self.resolution else _FINEST
        return max(0.5 * self.resolution / self.y_scale, finest)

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
    repeats: float = 0.0  # Copies of stuck rows that `counts` leaves out.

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
        steps = np.arange(min(most, max(round(self.size), 1)))
        jitter = 0.5 if self.size <= most else (steps * steps * GOLDEN + 0.5) % 1
        return np.cumsum(self.counts).searchsorted((steps + jitter) * self.size / len(steps))

    def thinned(self, most: int) -> Self:
        """A sample of about `most` rows, which keeps labelled rows up to as many again."""
        if len(self.x) <= most:
            return self
        counts = np.bincount(self.draw(most), minlength=len(self.x)).astype(np.float64)
        if self.label is not None and (self.label >= 0).sum() <= most:
            counts = np.where(self.label >= 0, np.maximum(counts, 1), counts)
        return self.select(np.flatnonzero(counts), counts[counts > 0])

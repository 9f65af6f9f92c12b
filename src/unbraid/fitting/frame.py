"""The frame of a fit of curves: which rows lie within it, and how they become `Data`."""

from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.fitting.binning import MOST_ROWS, Guide, cell_means, distinct, spread_points
from unbraid.fitting.recording import Reading, readings
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import Ties
from unbraid.fitting.weights import unstuck
from unbraid.model.axis import Axis, standard
from unbraid.model.data import Data, as_subjects
from unbraid.model.families import Continuous, Family
from unbraid.options import FitOptions

_FAR_X_SHARE = 0.03  # Fewer rows than this, far from the other values of x, set no range.
_CROWDED = 0.1  # With half the rows in this share of its range, x may suit the log scale.
_POINT_WIDTH = 1e-3  # Of a curve of repeated values. Any narrower, its gain drowns all others.
_STRIPS, _LEVELS = 256, 200  # Of the cells in x, and in a unit of y, before there are curves.
_BEYOND = 1e3  # In standard units.
_PERCENTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Frame:
    axes: tuple[Axis, ...]
    reading: Reading
    y_range: tuple[float, float]  # Without strays.
    x_quantiles: Array  # (201,) or (201, covariates), in standard units.
    y_reach: float  # How far from 0 a curve may well lie.
    floor: float  # The least σ.

    @property
    def family(self) -> Family:
        return self.reading.family

    @property
    def axis(self) -> Axis:
        return self.axes[0]

    @property
    def is_ordered(self) -> bool:
        return self.x_quantiles.ndim == 1

    def contains(self, sample: Sample) -> Mask:
        inside = (self.y_range[0] <= sample.y) & (sample.y <= self.y_range[1])
        for axis, column in zip(self.axes, sample.covariates, strict=True):
            inside &= (axis.low <= column) & (column <= axis.high)
        return inside

    def data(self, sample: Sample, guide: Guide | None = None) -> Data:
        """Of rows within the frame: the distinct ones, or cells of them if they are many."""
        assert sample.x is not None
        if not self.is_ordered:
            return as_data(distinct(sample), self.family, self.axes)
        if self.needs_cells(sample):
            cells = cell_means(sample, self._standard, guide or self._level_guide())
            assert cells.x is not None
            rows = replace(cells, x=self.axis.original(cells.x), y=self.family.inverse(cells.y))
        else:
            rows = distinct(sample)
        return as_data(unstuck(rows), self.family, self.axes)

    def needs_cells(self, sample: Sample) -> bool:
        is_measured = isinstance(self.family, Continuous) and self.is_ordered
        return len(sample.y) > MOST_ROWS and sample.group is None and is_measured

    @property
    def height(self) -> float:
        assert isinstance(self.family, Continuous)
        return self.family.reach[1] - self.family.reach[0]

    def _level_guide(self) -> Guide:
        edges = spread_points(self.x_quantiles, _STRIPS + 1)
        return Guide(edges, np.zeros((1, len(edges))), np.ones(1), 1 / _LEVELS, 2 * self.height)

    def _standard(self, sample: Sample) -> tuple[Array, Array]:
        """Rows at a limit lie far beyond it, so that they share no cell with others."""
        assert sample.x is not None and isinstance(self.family, Continuous)
        y = self.family.link(sample.y)
        for side, limit in zip((-1, 1), self.family.limits, strict=True):
            if limit is not None:
                y[side * sample.y >= side * limit] = side * _BEYOND
        return self.axis.standard(sample.x), y


def frames(sample: Sample, options: FitOptions) -> list[Frame]:
    """One for each reading of y and scale of x, the plainest first. All hold the same rows."""
    x_quantiles, choices = _axes(sample, options)
    y, found = screened(sample, options), []
    for reading in readings(sample, y, Ties.of(y, is_weighted=sample.design_effect != 1), options):
        family = reading.family
        links = family.read(y.quantile(_PERCENTILES), _PERCENTILES).y
        floor = least_sigma(reading, options)
        if reading.points and isinstance(family, Continuous):
            floor = max(floor, _POINT_WIDTH)
        reach = max(1.5, *np.abs(links[[1, -2]])) if isinstance(family, Continuous) else 3.0
        found += [
            Frame(axes, reading, (y.low, y.high), standard(axes, x_quantiles), reach, floor)
            for axes in choices
        ]
    return found


def _axes(sample: Sample, options: FitOptions) -> tuple[Array, list[tuple[Axis, ...]]]:
    """The quantiles of x, and the axes that may suit it."""
    assert sample.x is not None
    axes, quantiles = [], []
    for axis, values in zip(sample.axes, sample.covariates, strict=True):
        column = Screened.of(values, sample.counts)
        if sample.x.ndim == 1:  # Among several covariates, a rare far value may be a flag.
            column = column.without_strays(_FAR_X_SHARE)
        axes.append(replace(axis, low=column.low, high=column.high))
        quantiles.append(column.quantile(np.linspace(0, 1, 201)))
    if sample.x.ndim > 1:
        return np.column_stack(quantiles), [tuple(axes)]
    (axis,), choices = axes, [tuple(axes)]
    is_free = options.method == "likelihood" and not getattr(options, "linear", None)
    is_crowded = np.median(axis.standard(quantiles[0])) < _CROWDED
    if is_free and is_crowded and axis.low > 0 and not axis.is_time:
        choices.append((replace(axis, is_log=True),))
    return quantiles[0], choices


def screened(sample: Sample, options: FitOptions) -> Screened:
    """y without its strays. Where rows differ in size, a far y may be an ordinary rate."""
    column = Screened.of(sample.y, sample.counts)
    return column if sample.sizes is not None or options.period else column.without_strays()


def least_sigma(reading: Reading, options: FitOptions) -> float:
    family = reading.family
    return max(
        family.least_sigma, (options.sigma or 0) / family.unit * (family.scale.name == "linear")
    )


def as_data(sample: Sample, family: Family, axes: tuple[Axis, ...] = ()) -> Data:
    counts = np.ones(len(sample.y)) if sample.counts is None else sample.counts
    return replace(
        family.read(sample.y, counts, sample.sizes),
        x=None if sample.x is None else standard(axes, sample.x),
        label=sample.label,
        subject=None if sample.group is None else as_subjects(sample.group),
    )

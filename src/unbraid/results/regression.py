"""The result for curves through (x, y) rows."""

from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from unbraid.arrays import Array, Column, Mask
from unbraid.errors import InputError
from unbraid.record import Matrix, Record, Vector, XValue, XVector
from unbraid.results.curves import CurvesResult
from unbraid.results.diagnostics import Meeting

_WIDENING = 4.0  # Of a standard error, for each range of x that lies between it and the data.


class RowPreview(Record):
    """A thinned copy of the rows, at a picture's resolution, for plots without the data."""

    x: XVector
    y: Vector


class RegressionResult(CurvesResult):
    model: Literal["regression"] = "regression"
    x_name: str = "x"
    grid: XVector
    """(points,) values of x across the data's range; dates if x held dates."""
    curves: Matrix
    """(points, K) the mean of each component."""
    standard_errors: Matrix | None = None
    """(points, K) of the curves, allowing for the unknown labels."""
    residual_freedom: Vector | None = None
    """(K,) degrees of freedom of the Student's t behind each pointwise band."""
    bootstrap_maxima: Matrix | None = None
    """(resamples, K) each resample's largest distance from a curve, in standard errors."""
    local_weights: Matrix
    """(points, K) the share of rows on each curve at each x."""
    spread: Matrix
    """(points, K) the factor on the noise at each x; all 1 unless the spread varies."""
    support: list[tuple[XValue, XValue]]
    """For each curve, the range of x in which it has data."""
    meetings: list[Meeting]
    preview: RowPreview

    @property
    def x_names(self) -> list[str]:
        return [self.x_name]

    @property
    def x_is_time(self) -> bool:
        return self.grid.dtype.kind == "M"

    def in_range(self, x: Column) -> Mask:
        """(n, K) whether each curve has data at x. Elsewhere its height is an extrapolation."""
        values, ends = self._standard(x)[:, None], self._support_ends
        return np.asarray((ends[::2] <= values) & (values <= ends[1::2]))

    def _half_widths(self, places: Array, level: float, simultaneous: bool) -> Array:
        if self.standard_errors is None or (simultaneous and self.bootstrap_maxima is None):
            remedy = "Fit again with bootstrap=200."
            raise InputError("no_band", "This band needs the bootstrap.", remedy, field="bootstrap")
        tail = (1 + level) / 2
        freedom = self.residual_freedom
        width = ndtri(tail) if freedom is None else stdtrit(freedom, tail)
        if simultaneous and self.bootstrap_maxima is not None:
            largest = np.quantile(self.bootstrap_maxima, level, axis=0, method="weibull")
            width = np.maximum(width, largest)
        grid, tables, ranges = self._on_link_scale
        errors = np.transpose([np.interp(places, grid, table) for table in tables])
        # Past the data a curve's course is unknown: widen by its own range per range of x.
        beyond = np.abs(places - places.clip(0, 1))[:, None]
        return np.asarray(width * (errors + beyond * (_WIDENING * errors + ranges)))

    @cached_property
    def _on_link_scale(self) -> tuple[Array, Array, Array]:
        """The grid in standard units, and each curve's standard errors and range."""
        assert self.standard_errors is not None
        family = self.parameters.family
        errors = np.ascontiguousarray((self.standard_errors * family.slope(self.curves)).T)
        return self._standard(self.grid), errors, np.ptp(family.link(self.curves), axis=0)

    @cached_property
    def _support_ends(self) -> Array:
        return self._standard([end for span in self.support for end in span])

"""The result for curves through (x, y) rows."""

from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from unbraid.arrays import (
    Array,
    Column,
    Indices,
    Mask,
    read_column,
    read_numbers,
    require_same_length,
)
from unbraid.errors import InputError
from unbraid.results.density import Density
from unbraid.results.diagnostics import Meeting
from unbraid.results.fit import Fit, Posterior, require_probability
from unbraid.results.offsets import Offsets
from unbraid.results.record import Matrix, Record, Vector, XValue, XVector


class RowPreview(Record):
    """A thinned copy of the rows, at a picture's resolution, for plots without the data."""

    x: XVector
    y: Vector


class RegressionFit(Fit):
    """y = curves[k](x) + spread[k](x) · noises[k], with probability local_weights[k](x).

    Between grid points the functions are interpolated. Beyond the grid the curves go on as
    straight lines, and weights and spread stay as they are at its ends.
    """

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
    noises: list[Density]
    """Each curve's noise density, with mean 0, given by its mixing measure."""
    support: list[tuple[XValue, XValue]]
    """For each curve, the range of x in which it has data."""
    meetings: list[Meeting]
    preview: RowPreview

    @property
    def x_is_time(self) -> bool:
        return self.grid.dtype.kind == "M"

    def predict(self, x: Column) -> Array:
        """(n, K) curve heights: the mean of each component."""
        return self._heights(*self._locate(x)).T

    def band(
        self, x: Column, level: float = 0.95, *, simultaneous: bool = False
    ) -> tuple[Array, Array]:
        """(lower, upper), each (n, K). A simultaneous band holds a whole curve at once."""
        require_probability(level, "level")
        if self.standard_errors is None or (simultaneous and self.bootstrap_maxima is None):
            remedy = "Fit again with bootstrap=200."
            raise InputError("no_band", "This band needs the bootstrap.", remedy, field="bootstrap")
        tail = (1 + level) / 2
        freedom = self.residual_freedom
        width = ndtri(tail) if freedom is None else stdtrit(freedom, tail)
        if simultaneous and self.bootstrap_maxima is not None:
            largest = np.quantile(self.bootstrap_maxima, level, axis=0, method="weibull")
            width = np.maximum(width, largest)
        cell, offset = self._locate(x)
        heights = self._heights(cell, offset).T
        errors = self._interpolate(self.standard_errors, cell, offset).T
        # Past the data a curve's course is unknown: widen by its own range per range of x.
        beyond = np.abs(offset - np.clip(offset, 0, 1)) * np.diff(self._knots)[cell]
        beyond = (beyond / np.ptp(self._knots))[:, None]
        errors = errors * (1 + 4 * beyond) + np.ptp(self.curves, axis=0) * beyond
        return heights - width * errors, heights + width * errors

    def predict_weights(self, x: Column) -> Array:
        """(n, K) the share of rows on each curve."""
        return self._interpolate(self.local_weights, *self._locate(x)).T

    def quantile(self, x: Column, probability: float) -> Array:
        """(n, K) the y below which this share of each component's rows lies."""
        require_probability(probability, "probability")
        place = self._locate(x)
        offsets = np.array([noise.quantile(probability) for noise in self.noises])
        return self._heights(*place).T + self._interpolate(self.spread, *place).T * offsets

    def in_range(self, x: Column) -> Mask:
        """(n, K) whether each curve has data at x. Elsewhere its height is an extrapolation."""
        values = self._read_x(x)[:, None]
        ends = self._read_x([end for span in self.support for end in span])
        return np.asarray((ends[::2] <= values) & (values <= ends[1::2]))

    def posterior(
        self, x: Column, y: Column, *, group: Column | None = None, label: Column | None = None
    ) -> Posterior:
        """Membership, labels, log density and outlier scores in one pass."""
        place, values = self._locate(x), read_numbers(y, "y")
        require_same_length(x=place[0], y=values)
        spread = self._interpolate(self.spread, *place)
        residuals = (values - self._heights(*place)) / spread
        log_scale = np.log(self._interpolate(self.local_weights, *place) / spread)
        log_joint = log_scale + [f.log_pdf(r) for f, r in zip(self.noises, residuals, strict=True)]

        def within_groups(codes: Indices) -> Array:
            return np.where(
                codes < 0, log_joint, log_scale + self._log_pdf_within(residuals, codes)
            )

        correlated = self.settings.group_correlation
        return self._posterior(
            log_joint, values, group, label, within_groups if correlated else None
        )

    def predict_proba(self, x: Column, y: Column) -> Array:
        """(n, K) membership probabilities."""
        return self.posterior(x, y).probabilities

    def predict_labels(self, x: Column, y: Column) -> Indices:
        """(n,) the likeliest curve; -1 for a stray or a missing value."""
        return self.posterior(x, y).labels

    def score_samples(self, x: Column, y: Column) -> Array:
        """(n,) log p(y | x)."""
        return self.posterior(x, y).log_density

    def outlier_score(self, x: Column, y: Column) -> Array:
        """(n,) the probability that a row belongs to no curve."""
        return self.posterior(x, y).outlier_score

    def _log_pdf_within(self, residuals: Array, codes: Indices) -> Array:
        """(K, n) each row's part of its group's log density, with the group's offset taken out."""
        share = self.settings.group_correlation or 0.0
        noises = [noise.blurred(-share * noise.sd**2) for noise in self.noises]
        within = np.array([[noise.sd**2] for noise in noises])
        group, counts = codes + 1, 1.0 - np.isnan(residuals[0])
        offsets = Offsets.of(np.nan_to_num(residuals), group, counts, share / (1 - share), within)
        centred = residuals - offsets.means[:, group]
        parts = offsets.log_factors / np.maximum(np.bincount(group, counts), 1)
        return np.asarray(
            parts[:, group] + [f.log_pdf(r) for f, r in zip(noises, centred, strict=True)]
        )

    @cached_property
    def _knots(self) -> Array:
        return read_column(self.grid, "grid")[0]

    def _read_x(self, x: Column) -> Array:
        values, is_time = read_column(x, "x")
        if is_time != self.x_is_time and not np.isnan(values).all():
            kind = "dates" if self.x_is_time else "numbers"
            message = f"The fit was made with {kind} as x."
            raise InputError("wrong_x_type", message, f"Give x as {kind}.", field="x")
        return values

    def _locate(self, x: Column) -> tuple[Indices, Array]:
        """The grid cell of each x, and its offset there: 0 to 1 within the grid."""
        values, knots = self._read_x(x), self._knots
        cell = np.searchsorted(knots[1:-1], values)
        return cell, (values - knots[cell]) / np.diff(knots)[cell]

    def _interpolate(self, table: Array, cell: Indices, offset: Array) -> Array:
        """(K, n) linear interpolation of a (points, K) table, level beyond its ends."""
        steps = np.diff(table.T).take(cell, axis=1)
        return np.asarray(table.T.take(cell, axis=1) + steps * np.clip(offset, 0, 1))

    def _heights(self, cell: Indices, offset: Array) -> Array:
        """(K, n) the chord of each cell, bowed by the curvature of its neighbours."""
        widths, rises = np.diff(self._knots), np.diff(self.curves.T)
        turns = np.diff(rises / widths) / (widths[1:] + widths[:-1])
        turns = np.pad(turns, ((0, 0), (1, 1)), mode="edge")
        bows = (turns[:, 1:] + turns[:, :-1]) / 2 * widths**2
        inside = np.clip(offset, 0, 1)
        chord = self.curves.T.take(cell, axis=1) + rises.take(cell, axis=1) * offset
        return np.asarray(chord - bows.take(cell, axis=1) * (inside * (1 - inside)))

"""The result for curves through (x, y) rows."""

from typing import Literal, Unpack

import numpy as np
from scipy.special import ndtri, stdtrit

from unbraid.arrays import Array, Column, Indices, Mask, read_column
from unbraid.errors import InputError
from unbraid.model.covariance import Layout, lengths, noise_loadings
from unbraid.model.data import Data
from unbraid.model.families.base import FAR
from unbraid.model.terms import columns
from unbraid.record import Matrix, Record, Vector, XValue, XVector
from unbraid.results.density import Density
from unbraid.results.diagnostics import Meeting
from unbraid.results.result import Posterior, Result, RowExtras, require_probability

_WIDENING = 4.0  # Of a standard error, for each range of x that lies between it and the data.


class RowPreview(Record):
    """A thinned copy of the rows, at a picture's resolution, for plots without the data."""

    x: XVector
    y: Vector


class RegressionResult(Result):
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
        return self.parameters.means(Data.at(self._standard(x))).T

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
        # The band is symmetric on the scale of the link, so it stays within y's possible range.
        family, places, grid = self.parameters.family, self._standard(x), self._standard(self.grid)
        heights = family.link(self.parameters.means(Data.at(places)).T)
        tables = (self.standard_errors * family.slope(self.curves)).T
        errors = np.column_stack([np.interp(places, grid, table) for table in tables])
        # Past the data a curve's course is unknown: widen by its own range per range of x.
        beyond = np.abs(places - np.clip(places, 0, 1))[:, None]
        errors += beyond * (_WIDENING * errors + np.ptp(family.link(self.curves), axis=0))
        return family.inverse(heights - width * errors), family.inverse(heights + width * errors)

    def predict_weights(self, x: Column) -> Array:
        """(n, K) the share of rows on each curve."""
        places = self._standard(x)
        return np.asarray((self.parameters.local_weights(Data.at(places)) + 0 * places).T)

    def quantile(self, x: Column, probability: float) -> Array:
        """(n, K) the y below which this share of each component's rows lies."""
        require_probability(probability, "probability")
        return self.parameters.quantiles(Data.at(self._standard(x)), probability).T

    def quantile_band(
        self, x: Column, probability: float, level: float = 0.95
    ) -> tuple[Array, Array]:
        """(lower, upper), each (n, K): a pointwise band for each component's quantile."""
        require_probability(probability, "probability")
        require_probability(level, "level")
        model, root, data = self.parameters, self._require_covariance(), Data.at(self._standard(x))
        assert model.curves is not None and data.x is not None
        layout, errors = Layout(model), []
        spreads = np.broadcast_to(model.spread(data), (model.count, len(data)))
        for k, spread in enumerate(spreads[:, :, None]):
            loadings = columns(model.curves.terms, data.x).T @ root[layout.curves[k]]
            loadings += spread * noise_loadings(model, root, k, lambda n: n.quantile(probability))
            if model.log_spread is not None:
                own = root[layout.spreads[k % len(model.noises)]]
                of_logs = columns(model.log_spread.terms, data.x.clip(0, 1)).T @ own
                loadings += spread * model.noise(k).quantile(probability) * of_logs
            errors.append(lengths(loadings))
        reach = ndtri((1 + level) / 2) * np.array(errors)
        return model.quantiles(data, probability, -reach).T, model.quantiles(
            data, probability, reach
        ).T

    def in_range(self, x: Column) -> Mask:
        """(n, K) whether each curve has data at x. Elsewhere its height is an extrapolation."""
        values = self._read_x(x)[:, None]
        ends = self._read_x([end for span in self.support for end in span])
        return np.asarray((ends[::2] <= values) & (values <= ends[1::2]))

    def posterior(self, x: Column, y: Column, **extras: Unpack[RowExtras]) -> Posterior:
        """Membership, labels, log density and outlier scores in one pass."""
        return self._posterior(self._standard(x), y, **extras)

    def predict_proba(self, x: Column, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n, K) membership probabilities."""
        return self.posterior(x, y, **extras).probabilities

    def predict_labels(self, x: Column, y: Column, **extras: Unpack[RowExtras]) -> Indices:
        """(n,) the likeliest curve; -1 for a stray or a missing value."""
        return self.posterior(x, y, **extras).labels

    def score_samples(self, x: Column, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n,) log p(y | x)."""
        return self.posterior(x, y, **extras).log_density

    def outlier_score(self, x: Column, y: Column, **extras: Unpack[RowExtras]) -> Array:
        """(n,) the probability that a row belongs to no curve."""
        return self.posterior(x, y, **extras).outlier_score

    def _read_x(self, x: Column) -> Array:
        values, is_time = read_column(x, "x")
        if is_time != self.x_is_time and not np.isnan(values).all():
            kind = "dates" if self.x_is_time else "numbers"
            message = f"The fit was made with {kind} as x."
            raise InputError("wrong_x_type", message, f"Give x as {kind}.", field="x")
        return values

    def _standard(self, x: Column) -> Array:
        assert self.parameters.axis is not None
        return np.clip(self.parameters.axis.standard(self._read_x(x)), -FAR, FAR)

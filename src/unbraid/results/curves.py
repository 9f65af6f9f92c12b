"""What all results for curves share, along one x or over several covariates."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Unpack

import numpy as np
from scipy.special import ndtri

from unbraid import arrays
from unbraid.arrays import Array, Column, Indices
from unbraid.errors import InputError
from unbraid.model.axis import Axis, standard
from unbraid.model.covariance import curve_loadings, lengths
from unbraid.model.data import Data
from unbraid.model.families.base import FAR
from unbraid.record import Record
from unbraid.results.density import Density
from unbraid.results.result import Posterior, Result, RowExtras, require_probability

_BLOCK = 1 << 12  # Rows whose gradients are held at once.


class Coefficient(Record):
    """On the scale of the link, for one unit of the covariate; for dates, for one day."""

    term: str
    """A covariate's name, or "intercept"."""
    level: str | None = None
    """Of a category, as against its first."""
    component: int | None = None
    """Null if all components share it."""
    estimate: float
    standard_error: float
    lower: float
    """With `upper`, a 95% interval."""
    upper: float


class CurvesResult(Result):
    noises: list[Density]
    """Each curve's noise density, with mean 0, given by its mixing measure."""
    coefficients: list[Coefficient] = []  # noqa: RUF012
    """Of the effects that are straight lines or categories."""

    @property
    @abstractmethod
    def x_names(self) -> list[str]: ...

    @property
    def fitted_names(self) -> dict[str, list[str]]:
        return {"x": self.x_names, "y": [self.y_name]}

    def predict(self, x: Column) -> Array:
        """(n, K) curve heights: the mean of each component."""
        return self.parameters.means(Data.at(self._standard(x))).T

    def band(
        self, x: Column, level: float = 0.95, *, simultaneous: bool = False
    ) -> tuple[Array, Array]:
        """(lower, upper), each (n, K). Along one x, a simultaneous band holds a whole curve."""
        return self.predict_with_band(x, level, simultaneous=simultaneous)[1:]

    def predict_with_band(
        self, x: Column, level: float = 0.95, *, simultaneous: bool = False
    ) -> tuple[Array, Array, Array]:
        """`predict` and `band` in one pass: (heights, lower, upper)."""
        require_probability(level, "level")
        places, family = self._standard(x), self.parameters.family
        reach = self._half_widths(places, level, simultaneous)
        means = self.parameters.means(Data.at(places)).T
        # The band is symmetric on the scale of the link, so it stays within y's possible range.
        centres = family.link(means)
        return means, family.inverse(centres - reach), family.inverse(centres + reach)

    def predict_weights(self, x: Column) -> Array:
        """(n, K) the share of rows on each curve."""
        places = self._standard(x)
        missing = 0 * places.reshape(len(places), len(self.parameters.axes)).sum(axis=1)
        return np.asarray((self.parameters.local_weights(Data.at(places)) + missing).T)

    def quantile(self, x: Column, probability: float | Sequence[float]) -> Array:
        """(n, K) the y below which this share of each component's rows lies.

        For a list of shares, (shares, n, K).
        """
        if not isinstance(probability, int | float | np.number):
            return np.array([self.quantile(x, share) for share in probability])
        require_probability(probability, "probability")
        return self.parameters.quantiles(Data.at(self._standard(x)), probability).T

    def quantile_band(
        self, x: Column, probability: float, level: float = 0.95
    ) -> tuple[Array, Array]:
        """(lower, upper), each (n, K): a pointwise band for each component's quantile."""
        require_probability(probability, "probability")
        require_probability(level, "level")
        data = Data.at(self._standard(x))
        reach = ndtri((1 + level) / 2) * self._errors(data, probability)
        lower, upper = (self.parameters.quantiles(data, probability, s * reach) for s in (-1, 1))
        return lower.T, upper.T

    def sample(
        self,
        x: Column,
        seed: int | None = None,
        *,
        exposure: Column | None = None,
        trials: Column | None = None,
    ) -> tuple[Array, Indices]:
        """A new y for each x, and the component that it came from."""
        return self._sample(Data.at(self._standard(x)), seed, exposure, trials)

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

    @abstractmethod
    def _half_widths(self, places: Array, level: float, simultaneous: bool) -> Array:
        """(n, K) of the band, on the scale of the link."""

    def _errors(self, data: Data, probability: float | None = None) -> Array:
        """(K, n) of each mean or quantile, on the scale of the link."""
        model, root = self.parameters, self._require_covariance()
        errors = np.empty((model.count, len(data)))
        for start in range(0, len(data), _BLOCK):
            block = data.select(rows := slice(start, start + _BLOCK))
            errors[:, rows] = list(map(lengths, curve_loadings(model, root, block, probability)))
        return errors

    def _standard(self, x: Column) -> Array:
        """One column is taken whatever its name; of several, each covariate's is found by name.
        Those of an array are taken in order."""
        axes, named = self.parameters.axes, arrays.named_columns(x, "x")
        is_plain = len(named) == len(axes) and (len(axes) == 1 or not arrays.has_names(x))
        if not is_plain and (absent := [axis.name for axis in axes if axis.name not in named]):
            message = f"x lacks the covariate {absent[0]!r}."
            remedy = f"Give {', '.join(a.name for a in axes)}."
            raise InputError("unknown_column", message, remedy, field="x", column=absent[0])
        given = named.values() if is_plain else [named[axis.name] for axis in axes]
        values = {
            axis.name: _read(axis, column, "x" if len(axes) == 1 else axis.name)
            for axis, column in zip(axes, given, strict=True)
        }
        arrays.require_same_length(**values)
        table = (
            np.column_stack(list(values.values()))
            if len(axes) > 1 or axes[0].levels
            else values[axes[0].name]
        )
        return standard(axes, table).clip(-FAR, FAR)


def _read(axis: Axis, column: Column, field: str) -> Array:
    """A level that the fit has not seen is −1."""
    if axis.levels:
        codes, names = arrays.read_categories(column, field)
        known = {level: code for code, level in enumerate(axis.levels)}
        return np.asarray(np.array([*(known.get(name, -1) for name in names), np.nan])[codes])
    values, is_time = arrays.read_column(column, field)
    if is_time != axis.is_time and not np.isnan(values).all():
        kind = "dates" if axis.is_time else "numbers"
        message = f"The fit was made with {kind} as {field}."
        raise InputError("wrong_x_type", message, f"Give {field} as {kind}.", field="x")
    return values

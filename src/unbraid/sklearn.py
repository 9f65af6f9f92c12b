"""Estimators for scikit-learn's pipelines and searches. They need `unbraid[sklearn]`.

Each keeps the whole fit in `fit_`, and passes `options` on to the function that makes it.
"""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from unbraid.api import fit_mixture, fit_regression
from unbraid.arrays import Array, Column, Indices
from unbraid.results.result import Posterior


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self, n_components: int | None = None, *, options: dict[str, Any] | None = None
    ) -> None:
        self.n_components, self.options = n_components, options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _columns(self, X: Column, *, reset: bool = False) -> dict[str, Array]:
        if not reset:
            check_is_fitted(self)
        values = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{c}" for c in range(values.shape[1])])
        return dict(zip(names, values.T, strict=True))


class Mixture(ClusterMixin, _Estimator):  # type: ignore[misc]
    """Groups of any shape in the columns of X, with the methods of `GaussianMixture`."""

    def fit(self, X: Column, y: None = None, **extras: Column) -> Self:
        """`extras` are `sample_weight`, `group` and `label`. y is not used."""
        columns = self._columns(X, reset=True)
        self.fit_ = fit_mixture(columns, self.n_components, **extras, **self.options or {})
        self.n_components_, self.weights_ = self.fit_.n_components, self.fit_.weights
        self.means_ = self.fit_.means.reshape(self.n_components_, -1)
        self.labels_ = self.fit_.predict_labels(columns, **extras)
        return self

    def predict(self, X: Column) -> Indices:
        """(n,) the likeliest group; -1 for a stray."""
        return self._posterior(X).labels

    def predict_proba(self, X: Column) -> Array:
        return self._posterior(X).probabilities

    def score_samples(self, X: Column) -> Array:
        return self._posterior(X).log_density

    def score(self, X: Column, y: None = None, sample_weight: Column | None = None) -> float:
        """The mean log density."""
        return _mean(self.score_samples(X), sample_weight)

    def _posterior(self, X: Column) -> Posterior:
        columns = self._columns(X)
        return cast(Posterior, self.fit_.posterior(columns))


class CurveMixture(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Curves or surfaces of y against the columns of X."""

    def fit(self, X: Column, y: Column, **extras: Column) -> Self:
        """`extras` are `sample_weight`, `group` and `label`."""
        x = self._columns(X, reset=True)
        self.fit_ = fit_regression(x, y, self.n_components, **extras, **self.options or {})
        self.n_components_, self.weights_ = self.fit_.n_components, self.fit_.weights
        return self

    def predict(self, X: Column) -> Array:
        """(n,) the mean of y: the curves, weighted by their shares at each x."""
        x = self._columns(X)
        return np.asarray(np.vecdot(self.fit_.predict(x), self.fit_.predict_weights(x)))

    def predict_curves(self, X: Column) -> Array:
        """(n, K) each curve's mean."""
        x = self._columns(X)
        return np.asarray(self.fit_.predict(x))

    def score(self, X: Column, y: Column, sample_weight: Column | None = None) -> float:
        """The mean log density of y. R² would be blind to all but the average of the curves."""
        x = self._columns(X)
        return _mean(self.fit_.score_samples(x, y), sample_weight)


def _mean(log_densities: Array, weights: Column | None) -> float:
    """Of the rows that have one."""
    return float(np.ma.average(np.ma.masked_invalid(log_densities), weights=weights))

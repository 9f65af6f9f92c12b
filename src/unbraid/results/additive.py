"""The result for several covariates, or for a category."""

from typing import Literal

import numpy as np
from scipy.special import ndtri

from unbraid.arrays import Array, Column, Mask
from unbraid.errors import InputError
from unbraid.model.data import Data
from unbraid.record import Matrix, Record, XVector
from unbraid.results.curves import CurvesResult

Form = Literal["absent", "line", "curve", "levels"]


class Effect(Record):
    """What one covariate adds to each component, on the scale of the link."""

    term: str
    form: Form
    shared: bool
    """Whether it is the same for all components."""
    in_weights: bool
    """Whether the share of rows on each component depends on this covariate."""
    grid: XVector | None = None
    """Values across the range of a number or a date."""
    levels: list[str] | None = None
    values: Matrix
    """(points, K) as against the covariate's median, or its first level."""
    standard_errors: Matrix


class AdditiveResult(CurvesResult):
    model: Literal["additive"] = "additive"
    effects: list[Effect]

    @property
    def x_names(self) -> list[str]:
        return [axis.name for axis in self.parameters.axes]

    @property
    def category_names(self) -> list[str]:
        return [axis.name for axis in self.parameters.axes if axis.levels]

    def in_range(self, x: Column) -> Mask:
        """(n, K) false where a covariate lies outside the fitted rows' range, or is a new level."""
        places, tops = self._standard(x), [len(axis.levels) or 1 for axis in self.parameters.axes]
        inside = np.all((places >= 0) & (places <= tops), axis=1, keepdims=True)
        return np.repeat(inside, self.n_components, axis=1)

    def _half_widths(self, places: Array, level: float, simultaneous: bool) -> Array:
        if simultaneous:
            message = "With several covariates, bands are pointwise."
            raise InputError("no_band", message, "Leave simultaneous out.", field="simultaneous")
        return np.asarray(ndtri((1 + level) / 2) * self._errors(Data.at(places)).T)

"""Measurements in several columns, each on a scale of its own."""

from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array
from unbraid.model.data import Data
from unbraid.model.families.continuous import Continuous
from unbraid.model.scale import Scale
from unbraid.model.shape import Shape, normalise

FINEST = 1e-3  # The least grain, in standard units: repeated values must not drown all else.
_ON_SCALE = 0.1  # The share of a column's background that is even on its log or logit scale.


@dataclass(frozen=True)
class Unrelated:
    """A column with one density in all groups, whatever the other columns hold."""

    place: int
    family: Continuous
    shape: Shape
    stray_weight: float

    def log_density(self, values: Array) -> Array:
        data = _points(self.family, values)
        inlier = self.shape.atoms.log_pdf(data.y) + np.log1p(-self.stray_weight)
        stray = data.log_background + np.log(self.stray_weight)
        return np.asarray(np.logaddexp(inlier, stray) + data.log_jacobian)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        atoms = self.shape.atoms
        drawn = rng.choice(len(atoms.sigmas), n, p=atoms.masses / atoms.masses.sum())
        return self.family.draw(atoms.positions[drawn], atoms.sigmas[drawn], 1.0, rng)


@dataclass(frozen=True, eq=False)
class Multivariate:
    """The background is the product of the columns' own."""

    places: tuple[int, ...]
    """Where in y the d columns are that the atoms span."""
    columns: tuple[Continuous, ...]
    unrelated: tuple[Unrelated, ...] = ()

    def read(self, y: Array, counts: Array, size: None = None) -> Data:
        """Rows from recorded values, with NaN for a missing cell."""
        standard = np.empty((len(self.places), len(y)))
        background, jacobian = np.zeros((2, len(y)))
        for c, (place, column) in enumerate(zip(self.places, self.columns, strict=True)):
            own, is_blank = _points(column, y[:, place]), np.isnan(y[:, place])
            own.log_background[is_blank] = own.log_jacobian[is_blank] = 0
            standard[c] = own.y
            background += own.log_background
            jacobian += own.log_jacobian
        for other in self.unrelated:  # The same factor under every group, as a Jacobian is.
            is_known = ~np.isnan(y[:, other.place])
            jacobian[is_known] += other.log_density(y[is_known, other.place])
        return Data(standard.T, counts, background, jacobian)

    def checked(self, y: Array, **sizes: Array) -> Array | None:
        return self.columns[0].checked(y, **sizes)

    def grain(self, standard: Array) -> Array:
        """(n, d) the standard deviation that rounding adds to these values."""
        grains = np.empty_like(standard)
        for c, column in enumerate(self.columns):
            grains[:, c] = column.grain(standard[:, c])
        return np.fmax(grains, FINEST)


def _points(column: Continuous, values: Array) -> Data:
    """The background is mostly even in the recorded units, lest it take all values near 0."""
    if column.scale.name == "linear":
        return column.points(values, values)
    low, high = column.inverse(np.array(column.reach))
    # A value on a bound of its scale, as 0 is on the log scale, stands for one just within it.
    whole = column.scale.whole if column.scale.name == "logit" else np.inf
    values = np.where(values == 0, low / 2, np.where(values == whole, (high + whole) / 2, values))
    recorded = replace(column, scale=Scale(), centre=low, unit=high - low, reach=(0.0, 1.0))
    data, plain = column.points(values, values), recorded.points(values, values)
    moved = plain.log_background + plain.log_jacobian - data.log_jacobian
    mixed = normalise(
        np.array([moved + np.log1p(-_ON_SCALE), data.log_background + np.log(_ON_SCALE)])
    )
    return replace(data, log_background=mixed[1])

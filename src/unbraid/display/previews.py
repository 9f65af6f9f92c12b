"""Stand-ins for the rows that were fitted, made from the fit alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array, read_column
from unbraid.display.membership import posterior
from unbraid.display.rows import Rows
from unbraid.display.wording import is_counted
from unbraid.results import AdditiveResult, ColumnsResult, MixtureResult, RegressionResult, Result

_MOST_COUNTS = 1500  # That are evaluated; larger ones are then spaced out.
_REACH = 3  # Times the largest count fitted, up to which a group's tail is followed.
_POINT_CHANCE = 0.99  # Of one count, in a group that is a point mass.
_POINT_WIDTH = 1e-4  # Of such a group of measurements, in standard units.


@dataclass(frozen=True)
class Lattice:
    """The counts that a mixture can give at one exposure or number of trials."""

    rates: Array  # (n,) each count over that size.
    chances: Array  # (n, K) of each count and those skipped below it, within each group.

    @classmethod
    def of(cls, fit: MixtureResult, size: float) -> Self:
        most = (
            size
            if fit.settings.family == "binomial"
            else _REACH * (size * fit.preview.edges[-1] + 1)
        )
        counts: Array = np.unique(
            np.round(np.linspace(0, 1, _MOST_COUNTS) ** 2 * most).astype(float)
        )
        found = posterior(fit, Rows(counts / size, counts, sizes=np.full(len(counts), size)))
        masses = np.exp(found.log_density) * (1 - found.outlier_score) * np.diff(counts, prepend=-1)
        joint = found.probabilities * masses[:, None] + np.finfo(float).tiny
        return cls(counts / size, joint / joint.sum(axis=0))

    def between(self, edges: Array, *, smooth: bool) -> Array:
        """(bars, K) each group's chance of each bar of a histogram.

        Rows of many sizes fall on no lattice: `smooth` spreads each count to its neighbours.
        """
        below = np.r_[np.zeros((1, self.chances.shape[1])), self.chances.cumsum(axis=0)]
        if smooth:
            steps = np.r_[0, (self.rates[1:] + self.rates[:-1]) / 2, self.rates[-1]]
            return np.diff([np.interp(edges, steps, own) for own in below.T]).T
        last = self.rates.searchsorted(edges[-1], "right")
        return np.asarray(np.diff(below[np.r_[self.rates.searchsorted(edges[:-1]), last]], axis=0))

    def quantile(self, probability: float) -> Array:
        return np.asarray(self.rates[(self.chances.cumsum(axis=0) >= probability).argmax(axis=0)])

    @property
    def sds(self) -> Array:
        deviations = self.rates[:, None] - self.rates @ self.chances
        return np.asarray(np.sqrt((deviations**2 * self.chances).sum(axis=0)))


def stand_ins(fit: Result) -> Rows | None:
    """A fit with several covariates keeps nothing of its rows."""
    return None if isinstance(fit, AdditiveResult) else preview(fit)


def preview(fit: Result) -> Rows:
    """The fit's sample of its rows, or the points of its densities, each counted by its mass."""
    if isinstance(fit, RegressionResult):
        x, y = read_column(fit.preview.x, "x")[0], fit.preview.y
        masses = np.ones(len(y))
    elif isinstance(fit, ColumnsResult):
        x = y = np.array(fit.preview, dtype=float)
        masses = np.ones(len(y))
    elif isinstance(fit, MixtureResult) and is_counted(fit):
        lattice = Lattice.of(fit, fit.typical_size)
        x, y, masses = lattice.rates, lattice.rates, lattice.chances @ fit.weights
    else:
        table = fit.densities
        x = y = table.grid.ravel()
        masses = (table.values * np.gradient(table.grid, axis=0)).clip(np.finfo(float).tiny)
        masses = (fit.weights * masses / masses.sum(axis=0)).ravel()
    return Rows(y, x, fit.n_rows * masses / masses.sum(), is_preview=True)


@dataclass(frozen=True)
class Groups:
    """Where a mixture's values lie; for counts, at the typical size."""

    sds: Array  # (K,)
    bulks: Array  # (K, 2) the ranges of the middle 90%.
    points: list[float | None]  # The value of each group that is a point mass.

    @classmethod
    def of(cls, fit: MixtureResult) -> Self:
        lattice = Lattice.of(fit, fit.typical_size) if is_counted(fit) else None
        sds = lattice.sds if lattice else np.array([group.sd for group in fit.components])
        bulks = np.column_stack([(lattice or fit).quantile(tail) for tail in (0.05, 0.95)])
        if lattice:
            is_point = lattice.chances.max(axis=0) > _POINT_CHANCE
            points = [y if own else None for y, own in zip(bulks[:, 0], is_point, strict=True)]
        else:
            points = [_point(fit, *bulk) for bulk in bulks]
        return cls(sds, bulks, points)


def _point(fit: MixtureResult, low: float, high: float) -> float | None:
    """The one value that a group with this bulk stands for, if it is that narrow."""
    scale, (first, last) = fit.parameters.family.scale, fit.preview.edges[[0, -1]]
    if high < first and fit.y_range[0] == 0:  # A log or logit scale has no place for 0.
        return 0.0
    if low > last and scale.name == "logit" and fit.y_range[1] == scale.whole:
        return scale.whole
    width = np.ptp(fit.parameters.family.link(np.array([low, high])))
    if width > _POINT_WIDTH:
        return None
    return round((low + high) / 2, -int(np.ceil(np.log10(high - low or 1e-300)))) + 0.0

"""Which columns bear on the groups, and which are set aside."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from unbraid.arrays import Array
from unbraid.errors import InputError
from unbraid.fitting.columns.table import screened
from unbraid.fitting.groups import estimate_groups
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import Ties, rounding
from unbraid.model.families import Continuous
from unbraid.model.families.multivariate import FINEST, Unrelated
from unbraid.options import MixtureOptions

Role = Literal["used", "unrelated", "redundant", "constant"]

_NEAR_COPY = 0.05  # In its own standard deviations: a column further from the others' is no copy.
_TESTABLE = 100  # With fewer rows, a test that finds no dependence says little.
_FALSE_ALARMS = 0.02  # The chance that an unrelated column is kept.
_ROWS_PER_CELL, _MOST_BINS = 15, 12  # Of the table in which two columns are tested.


@dataclass(frozen=True)
class Cast:
    roles: list[Role]
    used: dict[int, Screened]  # By their places.
    unrelated: tuple[Unrelated, ...]


def cast(y: Array, options: MixtureOptions, tick: Callable[[], None], *, is_guided: bool) -> Cast:
    """`options` are for a column alone. Labels or subjects guide, and may bear on any column."""
    # Weights are left out of this: a heavy row is no pile of ties.
    varies = np.fmin.reduce(y) < np.fmax.reduce(y)
    used = {c: screened(y[:, c], None) for c in np.flatnonzero(varies).tolist()}
    if not used:
        message = "But for a few rows, y has the same values throughout."
        raise InputError("constant_column", message, "Choose columns that vary.", field="y")
    roles: list[Role] = ["used" if c in used else "constant" for c in range(y.shape[1])]
    for c in _redundant(y, used):
        roles[c] = "redundant"
        del used[c]
    unrelated: list[Unrelated] = []
    if len(used) > 2 and not is_guided:  # Of only two columns, neither can drown the other.
        lone = compress(used, _is_independent(y[:, list(used)]))
        unrelated = [other for c in lone if (other := _unrelated(c, used[c], options, tick))]
    if len(unrelated) == len(used):  # One cloud needs columns to be fitted in.
        unrelated = []
    for other in unrelated:
        roles[other.place] = "unrelated"
        del used[other.place]
    return Cast(roles, used, tuple(unrelated))


def _redundant(y: Array, columns: dict[int, Screened]) -> list[int]:
    """The columns that earlier ones give to within rounding, as a copy's or a total's do."""
    places = list(columns)
    y = y[:, places][~np.isnan(y[:, places]).any(axis=1)]
    if len(y) <= 2 * len(places):
        return []
    sds = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.inf)
    z, kept = (y - y.mean(axis=0)) / sds, [0]
    grains = np.array([rounding(column)[0] for column in columns.values()]) / np.sqrt(12) / sds
    for c in range(1, len(places)):
        slopes = np.linalg.lstsq(z[:, kept], z[:, c])[0]
        residuals = z[:, c] - z[:, kept] @ slopes
        rounded = max(np.sqrt(grains[c] ** 2 + slopes**2 @ grains[kept] ** 2), FINEST / 10)
        # The median forgives a few totals that were added up wrongly.
        is_copy = np.median(np.abs(residuals)) < 1.5 * rounded and residuals.std() < _NEAR_COPY
        if not is_copy or np.isinf(sds[c]):
            kept.append(c)
    return np.delete(places, kept).tolist()  # type: ignore[no-any-return]


def _is_independent(y: Array) -> Array:
    """Whether each column shows no dependence on any other.

    The tests are on ranks: their correlation, and χ² on a coarse grid and on a fine one.
    """
    size, width = y.shape
    if size < _TESTABLE:
        return np.zeros(width, dtype=bool)
    is_known = ~np.isnan(y)
    ranks = np.where(is_known, np.apply_along_axis(_mid_ranks, 0, y) / is_known.sum(axis=0), np.nan)
    both = np.maximum(is_known.T @ is_known.astype(float), 1)
    centred = np.nan_to_num(ranks - 0.5)
    centred /= np.sqrt((centred**2).sum(axis=0) / is_known.sum(axis=0))
    chances = [chdtrc(1, (centred.T @ centred) ** 2 / both)]
    for bins in (3, int(np.clip(np.sqrt(size / _ROWS_PER_CELL), 4, _MOST_BINS))):
        cells = (np.floor(ranks * bins)[..., None] == np.arange(bins)).reshape(size, -1) * 1.0
        seen = (cells.T @ cells).reshape(width, bins, width, bins)
        expected = seen.sum(1, keepdims=True) * seen.sum(3, keepdims=True) / both[:, None, :, None]
        squares = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 3))
        chances.append(chdtrc((bins - 1) ** 2, squares))
    least = (np.min(chances, axis=0) + np.eye(width)).min(axis=1)
    return np.asarray(least * len(chances) * (width - 1) > _FALSE_ALARMS)


def _mid_ranks(values: Array) -> Array:
    """From ½; tied values share the mean of theirs."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _unrelated(
    place: int, column: Screened, options: MixtureOptions, tick: Callable[[], None]
) -> Unrelated | None:
    """None if the column holds groups of its own, as piles of ties are."""
    if Ties.of(column).piles:
        return None
    model = estimate_groups(Sample(column.values), column, options, tick).state.model
    assert isinstance(model.family, Continuous)
    if model.count > 1:
        return None
    return Unrelated(place, model.family, model.noises[0], model.stray_weight)

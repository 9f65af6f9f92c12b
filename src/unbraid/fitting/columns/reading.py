"""Which columns the atoms span, and on which scales."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
from scipy import stats

from unbraid.arrays import Array
from unbraid.errors import InputError
from unbraid.fitting.columns.table import Table, screened
from unbraid.fitting.groups import estimate_groups, outlines
from unbraid.fitting.recording import Ties, continuous, rounding
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.model.families import Continuous
from unbraid.model.families.multivariate import FINEST, Multivariate, Unrelated
from unbraid.model.scale import Scale
from unbraid.options import MixtureOptions

Role = Literal["used", "unrelated", "redundant", "constant"]

_NEAR_COPY = 0.05  # In its own standard deviations: a column further from the others' is no copy.
_EVEN = 1.65  # The range over the central 80%, below which a Gaussian fits no better than a slab.
_FAR = 0.5  # The share of the background that is Cauchy in such a column.
_TESTABLE = 100  # With fewer rows, a test that finds no dependence says little.
_FALSE_ALARMS = 0.02  # The chance that an unrelated column is kept.
_ROWS_PER_CELL, _MOST_BINS = 15, 12  # Of the table in which two columns are tested.


@dataclass(frozen=True)
class Readings:
    roles: list[Role]
    families: list[Multivariate]


def readings(
    table: Table, most: int, options: MixtureOptions, tick: Callable[[], None]
) -> Readings:
    """Each column on the scale that suits it alone, and all on the linear scale.

    The first may be wrong, since one group seen from the side can look skewed.
    """
    y = table.y[table.draw(most)[0]]
    roles: list[Role] = [
        "used" if np.fmin.reduce(values) < np.fmax.reduce(values) else "constant" for values in y.T
    ]
    if not (places := [c for c, role in enumerate(roles) if role == "used"]):
        message = "But for a few rows, y has the same values throughout."
        raise InputError("constant_column", message, "Choose columns that vary.", field="y")
    # Weights are left out of this: a heavy row is no pile of ties.
    columns = {c: screened(y[:, c], None) for c in places}
    for c in _redundant(y, columns):
        roles[c] = "redundant"
        places.remove(c)
    alone = MixtureOptions(scale=options.scale, limits=(None, None))
    unrelated = []
    if table.sample.label is None and table.sample.group is None:
        for c in compress(places, _is_independent(y[:, places])):
            if other := _unrelated(c, columns[c], alone, tick):
                unrelated.append(other)
    # One cloud needs columns to be fitted in; and of only two, neither can drown the other.
    if len(unrelated) == len(places) or len(places) == 2:
        unrelated = []
    for other in unrelated:
        roles[other.place] = "unrelated"
        places.remove(other.place)
    found = [tuple(_family(columns[c], alone, tick) for c in places)]
    if options.scale == "auto" and any(family.scale.name != "linear" for family in found[0]):
        found.append(tuple(_on_scale(columns[c], Scale()) for c in places))
    widened = [tuple(_widened(family, columns[c], len(places)) for c, family in zip(places, own, strict=True)) for own in found]
    return Readings(roles, [Multivariate(tuple(places), own, tuple(unrelated)) for own in widened])


def _family(column: Screened, options: MixtureOptions, tick: Callable[[], None]) -> Continuous:
    if (options.scale == "auto" and column.low < 0) or _is_flag(column):
        return _on_scale(column, Scale())
    best = outlines(Sample(column.values), column, options, tick)[0][0]
    return _on_scale(column, best.histogram.family.scale)


def _on_scale(column: Screened, scale: Scale) -> Continuous:
    """Two values count as rounded, so that a flag alone does not cut every group in two."""
    ties = Ties(column.high - column.low) if _is_flag(column) else Ties.of(column)
    return continuous(column, ties, scale, (None, None))


def _widened(family: Continuous, column: Screened, width: int) -> Continuous:
    """An even background beats a Gaussian on an even column, and over many columns would take all
    rows. So it covers the cells of rounded values, and there has heavier tails."""
    reach = np.array(family.reach)
    low, high = reach + np.sqrt(3) * family.grain(reach) * np.array([-1, 1])
    is_even = np.ptp(family.inverse(np.array([low, high]))) < _EVEN * column.width
    far_strays = _FAR if width > 2 and is_even else family.far_strays
    return replace(family, reach=(low, high), far_strays=far_strays)


def _is_flag(column: Screened) -> bool:
    return bool(((column.values == column.low) | (column.values == column.high)).all())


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
    if size < _TESTABLE or width == 1:
        return np.zeros(width, dtype=bool)
    is_known = ~np.isnan(y)
    ranks = (stats.rankdata(y, axis=0, nan_policy="omit") - 0.5) / is_known.sum(axis=0)
    both = np.maximum(is_known.T @ is_known.astype(float), 1)
    centred = np.nan_to_num(ranks - 0.5)
    centred /= np.sqrt((centred**2).sum(axis=0) / is_known.sum(axis=0))
    chances = [stats.chi2.sf((centred.T @ centred) ** 2 / both, 1)]
    for bins in (3, int(np.clip(np.sqrt(size / _ROWS_PER_CELL), 4, _MOST_BINS))):
        cells = (np.floor(ranks * bins)[..., None] == np.arange(bins)).reshape(size, -1) * 1.0
        seen = (cells.T @ cells).reshape(width, bins, width, bins)
        expected = seen.sum(1, keepdims=True) * seen.sum(3, keepdims=True) / both[:, None, :, None]
        squares = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 3))
        chances.append(stats.chi2.sf(squares, (bins - 1) ** 2))
    least = (np.min(chances, axis=0) + np.eye(width)).min(axis=1)
    return np.asarray(least * len(chances) * (width - 1) > _FALSE_ALARMS)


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

"""Which columns the atoms span, and on which scales."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from scipy import stats

from unbraid.arrays import Array
from unbraid.errors import InputError
from unbraid.fitting.columns.table import Table, screened
from unbraid.fitting.groups import estimate_groups, outlines
from unbraid.fitting.recording import SCALE_ODDS, Ties, continuous, rounding
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.model.families import Continuous
from unbraid.model.families.multivariate import FINEST, Multivariate, Unrelated
from unbraid.model.scale import Scale
from unbraid.options import MixtureOptions

Role = Literal["used", "unrelated", "redundant", "constant"]

_NEAR_COPY = 0.05  # In its own standard deviations: a column further from the others' is no copy.
_TESTABLE = 100  # With fewer rows, a test that finds no dependence says little.
_FALSE_ALARMS = 0.02  # The chance that an unrelated column is kept.
_ROWS_PER_CELL, _MOST_BINS = 15, 12  # Of the table in which two columns are tested.


@dataclass(frozen=True)
class Readings:
    roles: list[Role]
    families: list[tuple[Multivariate, float]]  # With their log priors.


def readings(
    table: Table, most: int, options: MixtureOptions, tick: Callable[[], None]
) -> Readings:
    """Each column on the scale that suits it alone, and all on the linear scale.

    The first may be wrong, since one group seen from the side can look skewed.
    """
    rows, counts = table.draw(most)
    y = table.y[rows]
    roles: list[Role] = [
        "used" if np.fmin.reduce(values) < np.fmax.reduce(values) else "constant" for values in y.T
    ]
    if not (places := [c for c, role in enumerate(roles) if role == "used"]):
        message = "But for a few rows, y has the same values throughout."
        raise InputError("constant_column", message, "Choose columns that vary.", field="y")
    columns = {c: screened(y[:, c], counts) for c in places}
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
    own = [_family(columns[c], alone, tick) for c in places]
    curved = sum(family.scale.name != "linear" for family in own)
    found = [(own, -SCALE_ODDS * curved)]
    if curved and options.scale == "auto":
        found.append(([_on_scale(columns[c], Scale()) for c in places], 0.0))
    families = [(Multivariate(tuple(places), tuple(f), tuple(unrelated)), p) for f, p in found]
    return Readings(roles, families)


def _family(column: Screened, options: MixtureOptions, tick: Callable[[], None]) -> Continuous:
    if options.scale == "auto" and column.low < 0:
        return _on_scale(column, Scale())
    best = outlines(Sample(column.values), column, options, tick)[0][0]
    return _on_scale(column, best.histogram.family.scale)


def _on_scale(column: Screened, scale: Scale) -> Continuous:
    """Two values, such as 0 and 1, are not rounded: nothing lies between them."""
    has_two = len(np.unique(column.values)) == 2
    ties = Ties() if has_two else Ties.of(column)
    return continuous(column, ties, scale, (None, None))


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
    """None if the column holds groups of its own."""
    model = estimate_groups(Sample(column.values), column, options, tick).state.model
    assert isinstance(model.family, Continuous)
    if model.count > 1:
        return None
    return Unrelated(place, model.family, model.noises[0], model.stray_weight)

"""The ways in which the used columns may have been recorded: their scales and their rounding."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbraid.fitting.columns.roles import Cast
from unbraid.fitting.groups import outlines
from unbraid.fitting.recording import continuous
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import Ties
from unbraid.model.families import Continuous
from unbraid.model.families.multivariate import Multivariate
from unbraid.model.scale import Scale
from unbraid.options import MixtureOptions

_EVEN = 1.65  # The range over the central 80%, below which a Gaussian fits no better than a slab.
_FAR = 0.5  # The share of the background that is Cauchy in such a column.


def readings(cast: Cast, options: MixtureOptions, tick: Callable[[], None]) -> list[Multivariate]:
    """Each column on the scale that suits it alone, and all on the linear scale.

    The first may be wrong, since one group seen from the side can look skewed.
    """
    columns = list(cast.used.values())

    def on(scales: list[Scale]) -> Multivariate:
        families = (_family(*pair, len(columns)) for pair in zip(columns, scales, strict=True))
        return Multivariate(tuple(cast.used), tuple(families), cast.unrelated)

    own = [_own_scale(column, options, tick) for column in columns]
    if options.scale == "auto" and any(scale.name != "linear" for scale in own):
        return [on(own), on([Scale()] * len(columns))]
    return [on(own)]


def _own_scale(column: Screened, options: MixtureOptions, tick: Callable[[], None]) -> Scale:
    if (options.scale == "auto" and column.low < 0) or _is_flag(column):
        return Scale()
    return outlines(Sample(column.values), column, options, tick)[0][0].histogram.family.scale


def _family(column: Screened, scale: Scale, width: int) -> Continuous:
    # Two values count as rounded, so that a flag alone does not cut every group in two.
    ties = Ties(column.high - column.low) if _is_flag(column) else Ties.of(column)
    family = continuous(column, ties, scale, (None, None))
    # An even background beats a Gaussian on an even column, and over many columns would take all
    # rows. So it covers the cells of rounded values, and in such a column has heavier tails.
    ends = np.array(family.reach)
    ends += np.sqrt(3) * family.grain(ends) * np.array([-1, 1])
    is_even = width > 2 and np.ptp(family.inverse(ends)) < _EVEN * column.width
    return replace(family, reach=tuple(ends), far_strays=_FAR if is_even else family.far_strays)


def _is_flag(column: Screened) -> bool:
    return bool(((column.values == column.low) | (column.values == column.high)).all())

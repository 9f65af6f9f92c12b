"""How a column may have been recorded: the families that a fit then ranks by their evidence."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened, central_width
from unbraid.model.families import Binomial, Continuous, Count, Family
from unbraid.model.scale import Scale
from unbraid.options import FitOptions

# Log prior odds against:
SCALE_ODDS = 3.0  # a scale other than the linear one;
_ZERO_LIMIT_ODDS = 10.0  # a pile of zeros being a limit, since zeros are mostly true.

_MOST_VALUES, _MOST_DISTINCT = 40_000, 2000  # That suffice to judge rounding.
_ON_LATTICE, _SLACK = 0.8, 0.02  # The share of gaps that must be this near whole steps.
_PROBES = np.linspace(0, 1, 401)  # Quantiles that find every value with 0.25% of the rows.
_FEWEST_HEAPS, _FEWEST_FRACTIONS = 4, 40
_PILE, _PILE_AT_END = 3.5, 1.5  # Times the rows of its neighbours, for a value to be a pile.
_NEAR_WHOLE = 0.8  # Values that stay below this share of 1 or 100 show no upper bound.
_LARGEST_COUNT = 1000  # Above this median, Poisson's variance is too small to tell.


@dataclass(frozen=True)
class Ties:
    """What repeated values mean: rounding, heaping on round numbers, or piles."""

    step: float = 0.0
    ratio: float = 1.0
    heap: float | None = None  # One of the heaps, which lie `step` apart, if only some are rounded.
    piles: tuple[float, ...] = ()  # Values that occur far more often than their neighbours.
    are_fractions: bool = False  # Whether the values are ratios of small whole numbers.

    @classmethod
    def of(cls, column: Screened, count: int | None = None, is_weighted: bool = False) -> Self:
        if is_weighted:  # A heavy weight is no tie.
            column = Screened(column.values, None)
        probes = np.unique(column.quantile(_PROBES))
        rows = column.rows_at(probes)
        if len(probes) <= max(count or 0, 2) and rows.sum() >= column.size * (1 - 1e-9):
            return cls(piles=tuple(probes))  # Each value is a group.
        near, far = _neighbours(column, probes)
        heaps = probes[rows > 2 * near.max(axis=0) + 3 * np.sqrt(rows)]
        step, ratio = rounding(column)
        is_inner = (column.low < heaps) & (heaps < column.high)
        if not step and is_inner.any() and np.median(rows) > 2 and len(probes) > _FEWEST_FRACTIONS:
            # Most values are tied, but on no lattice, as fractions are: the commonest lie alone.
            common = probes[np.argsort(-rows)[:_FEWEST_HEAPS]]
            before = column.values[np.maximum(column.values.searchsorted(common) - 1, 0)]
            after = column.values.take(column.values.searchsorted(common, "right"), mode="clip")
            step = 2 * float(np.max([common - before, after - common]))
            return cls(step, heap=float(common[0]), are_fractions=True)
        if len(heaps) >= _FEWEST_HEAPS:
            return cls(float(np.median(np.diff(heaps))), heap=float(heaps[0]))
        # The counts of a steep but smooth density also rise from the next value but one.
        expected = (near * np.maximum(near / (far + 1), 1)).max(axis=0)
        factor = np.where((probes == column.low) | (probes == column.high), _PILE_AT_END, _PILE)
        piles = tuple(probes[rows > factor * expected + 2 * np.sqrt(rows)])
        return cls(step, ratio, piles=piles)


@dataclass(frozen=True)
class Reading:
    """One way in which the values may have come about."""

    family: Family
    log_prior: float = 0.0
    points: tuple[float, ...] = ()  # The piles that are no limits, and may be point masses.


def rounding(column: Screened) -> tuple[float, float]:
    """The step to which values are rounded, or else the ratio to whose powers they are."""
    values = column.values
    distinct = (
        values[np.r_[True, values[1:] != values[:-1]]]
        if len(values) < _MOST_VALUES
        else np.unique(
            np.r_[values[: _MOST_VALUES // 2], values[:: 2 * len(values) // _MOST_VALUES]]
        )
    )
    distinct = distinct[:_MOST_DISTINCT]
    if len(distinct) == 1:
        return 0.0, 1.0
    if distinct[0] > 0 and len(distinct) > 3 and (step := _lattice(np.log(distinct), 0.5)) > 0.3:
        return 0.0, float(np.exp(step))
    return _lattice(distinct, 0.1) or _lattice(distinct, 0), 1.0


def readings(sample: Sample, column: Screened, ties: Ties, options: FitOptions) -> list[Reading]:
    """The plainest first. `column` is y without its strays."""
    family = sample.family(options)
    is_whole = family == "auto" and column.low >= 0 and _is_whole(column.values)
    if is_whole and column.high == 1 and (sample.x is not None or sample.group is not None):
        family = "binomial"
    zeros = (0.0,) * (column.low == 0)
    if family in ("count", "binomial"):
        return [Reading(_discrete(sample, column, family), points=zeros)]
    found = []
    scales = _scales(column, options, sample.circle)
    if ties.are_fractions and scales[-1].name == "logit":
        scales = scales[-1:]  # So many out of so many are shares.
    for scale in scales:
        cost = SCALE_ODDS * (scale.name != "linear")
        for limits in _limits(column, ties, scale, options):
            points = tuple(pile for pile in ties.piles if pile not in _past(column, limits))
            is_zero = 0 in ties.piles and 0 not in points and options.limits is None
            # On a curved scale, 0 already lies beyond every curve.
            if not is_zero or sample.x is None or scale.name == "linear":
                measured = continuous(column, ties, scale, limits)
                found.append(Reading(measured, -cost - _ZERO_LIMIT_ODDS * is_zero, points))
    if is_whole and ties.step == 1 and column.quantile(0.5) < _LARGEST_COUNT and options.is_plain:
        found.append(Reading(_discrete(sample, column, "count"), points=zeros))
    return found


def _scales(
    column: Screened, options: FitOptions, circle: tuple[float, float] | None = None
) -> list[Scale]:
    whole = 1.0 if column.high <= 1 else 100.0
    if circle:
        return [Scale(circle=circle)]
    if options.scale != "auto" or options.method == "minimum_distance":
        return [Scale("linear" if options.scale == "auto" else options.scale, whole)]
    is_share = column.low >= 0 and _NEAR_WHOLE * whole < column.high <= whole
    is_share &= int(np.ptp(column.values.searchsorted([np.nextafter(0, 1), whole]))) > 1
    is_share &= column.spans_decades or whole - column.low > 10 * (whole - column.high)
    # Shares that reach the whole and never pass it have a bound that logs would ignore.
    is_open = column.spans_decades and not (is_share and column.high == whole)
    return [Scale(), *[Scale("log")] * is_open, *[Scale("logit", whole)] * is_share]


Limits = tuple[float | None, float | None]


def _limits(column: Screened, ties: Ties, scale: Scale, options: FitOptions) -> list[Limits]:
    """No limit at either end, and a limit wherever there is a pile."""
    if options.limits is not None or options.period or options.method == "minimum_distance":
        return [options.limits or (None, None)]
    lower: list[float | None] = [None]
    if column.low in ties.piles:
        after = column.values[column.values.searchsorted(column.low, "right")]
        # Values below a limit are often recorded as half of it.
        is_half = ties.ratio == 1 and 2 * column.low <= after < 2.5 * column.low > 3 * ties.step
        lower.append(column.low * (1 + is_half))
    upper = [None, *[column.high] * (column.high in ties.piles)]
    return (
        list(product(lower, upper))
        if len(ties.piles) < 2 or len(np.unique(column.quantile(_PROBES))) > len(ties.piles)
        else [(None, None)]
    )


def _past(column: Screened, limits: Limits) -> list[float]:
    return [
        end
        for end, limit in zip((column.low, column.high), limits, strict=True)
        if limit is not None
    ]


def continuous(column: Screened, ties: Ties, scale: Scale, limits: Limits) -> Continuous:
    values = column.values
    if scale.name == "linear":
        inside = column
    else:  # A value on a bound of the scale is one beyond the nearest value that is not.
        stop = values.searchsorted(scale.whole) if scale.name == "logit" else len(values)
        inside = column.part(int(values.searchsorted(0, "right")), int(stop))
        if not ties.step:
            low, high = np.nextafter([inside.low, inside.high], [0, np.inf]).tolist()
            limits = (
                low if inside.low > column.low and not limits[0] else limits[0],
                high if inside.high < column.high and (limits[1] or np.inf) > high else limits[1],
            )
    percentiles = np.sort(scale.forward(inside.quantile(np.linspace(0, 1, 101))))
    centre, unit = percentiles[50], central_width(percentiles) or 1.0
    ends = percentiles[[0, -1]] if scale.circle is None else np.cumsum(scale.circle)
    low, high = (ends - centre) / unit
    return Continuous(scale, centre, unit, (low, max(high, low + 1)), ties.step, ties.ratio, limits)


def _discrete(sample: Sample, column: Screened, family: str) -> Count | Binomial:
    unscaled = Count(Scale("log"), 0, 1) if family == "count" else Binomial(Scale("logit"), 0, 1)
    links = unscaled.read(sample.y, sample.y, sample.sizes).y
    percentiles = Screened.of(links, sample.counts).quantile(np.linspace(0, 1, 101))
    # With few events in a row, the rates may differ by far more than the rows show.
    unit = max(central_width(percentiles), 3.0)
    size = 1.0 if sample.sizes is None else float(np.quantile(sample.sizes, 0.5, method="lower"))
    return replace(unscaled, centre=percentiles[50], unit=unit, typical_size=size)


def _is_whole(values: Array) -> bool:
    return bool((values[:100] % 1 == 0).all() and (values % 1 == 0).all())


def _lattice(distinct: Array, rank: float) -> float:
    """The step between ascending values, if they lie on a lattice. `rank` picks the trial gap."""
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-9 * np.ptp(distinct)]
    step = np.quantile(gaps, rank, method="lower")
    multiples = gaps / step
    is_whole = np.abs(multiples - np.maximum(np.round(multiples), 1)) < _SLACK
    return float(f"{step:.9g}") if is_whole.mean() > _ON_LATTICE else 0.0


def _neighbours(column: Screened, at: Array) -> list[Array]:
    """The rows at the next value on each side (2, n), and at the one after; 0 past the ends."""
    values, below, above, found = column.values, at, at, []
    for _ in range(2):
        lower, higher = values.searchsorted(below) - 1, values.searchsorted(above, "right")
        below, above = values.take([lower, higher], mode="clip")
        found.append(column.rows_at(np.array([below, above])) * [lower >= 0, higher < len(values)])
    return found

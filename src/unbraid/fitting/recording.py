"""How a column may have been recorded: the families that a fit then ranks by their evidence."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened, central_width
from unbraid.fitting.ties import PROBES, Ties
from unbraid.model.families import Binomial, Continuous, Count, Family
from unbraid.model.scale import Scale
from unbraid.options import FitOptions

# Log prior odds against:
SCALE_ODDS = 3.0  # a scale other than the linear one;
_ZERO_LIMIT_ODDS = 10.0  # a pile of zeros being a limit, since zeros are mostly true.

_NEAR_WHOLE = 0.8  # Values that stay below this share of 1 or 100 show no upper bound.
_LARGEST_COUNT = 1000  # Above this median, Poisson's variance is too small to tell.


@dataclass(frozen=True)
class Reading:
    """One way in which the values may have come about."""

    family: Family
    log_prior: float = 0.0
    points: tuple[float, ...] = ()  # The piles that are no limits, and may be point masses.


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
        if len(ties.piles) < 2 or len(np.unique(column.quantile(PROBES))) > len(ties.piles)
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

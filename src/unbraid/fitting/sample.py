"""The rows of a fit, checked. Whatever cannot be fitted is refused here."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from unbraid import arrays
from unbraid.arrays import Array, Column, Indices, Mask
from unbraid.errors import InputError
from unbraid.fitting.covariates import check_covariates, read_x
from unbraid.model.axis import Axis
from unbraid.model.data import covariates
from unbraid.model.families import Binomial, Count
from unbraid.model.scale import Scale
from unbraid.options import MAX_COMPONENTS, FitOptions, RegressionOptions

ROWS_PER_COMPONENT = 5  # Fewer cannot show a place, a width and a weight.
MAX_TOTAL_WEIGHT = 1e12  # Beyond it, rounding would swamp a log likelihood.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Knuth's hashing.
_PROPORTION = 1e12  # The most by which an option may differ from the data's range.
_ARCS = 72  # In which the emptiest part of a circle is sought.
_NARROWEST = 1e-140  # Squares of its finest detail stay above 0.


@dataclass(frozen=True)
class Sample:
    """Complete rows. The arrays may be the caller's own: never write to them."""

    y: Array
    x: Array | None = None  # (n,) or (n, covariates); dates as seconds since 1970.
    counts: Array | None = None  # None: every row counts once.
    exposure: Array | None = None
    trials: Array | None = None
    group: Indices | None = None  # -1: in no group.
    label: Indices | None = None  # An index into `label_names`; -1: unknown.
    label_names: list[str] = field(default_factory=list)
    axes: tuple[Axis, ...] = (Axis(0, 1),)  # The kind of each covariate, but not yet its range.
    design_effect: float = 1.0  # By which the counts were divided.
    circle: tuple[float, float] | None = None  # As in `Scale`; y lies on the opened circle.
    dropped: int = 0  # Rows that had a missing value.

    @property
    def size(self) -> float:
        return float(len(self.y) if self.counts is None else self.counts.sum())

    @property
    def sizes(self) -> Array | None:
        return self.exposure if self.trials is None else self.trials

    @property
    def covariates(self) -> list[Array]:
        return covariates(self.x)

    def family(self, options: FitOptions) -> str:
        """As given, or as implied by the other arguments."""
        if self.sizes is not None:
            return "count" if self.trials is None else "binomial"
        return "continuous" if options.family == "auto" and not options.is_plain else options.family

    def subsample(self, most: int) -> Self:
        """About `most` rows, picked by their values, so that their order leaves no trace."""
        if len(self.y) <= 2 * most:
            return self
        keys = [*self.covariates, self.y] if self.group is None else [self.group + 0.0]
        bits = np.zeros(len(self.y), dtype=np.uint64)
        for key in keys:
            bits ^= np.ascontiguousarray(key).view(np.uint64)
            bits = (bits ^ (bits >> np.uint64(32))) * _SCRAMBLE
        few = self.select(bits < np.uint64(2.0**64 * most / len(bits)))
        return few if len(np.unique(few.y)) > 1 and len(few.y) > most / 4 else self

    def select(self, rows: Mask | Indices | slice) -> Self:
        columns: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields(self)}
        columns = {name: v[rows] for name, v in columns.items() if isinstance(v, np.ndarray)}
        return replace(self, **columns)


def prepare(
    options: FitOptions,
    y: Column,
    x: Column | None = None,
    sample_weight: Column | None = None,
    group: Column | None = None,
    label: Column | None = None,
    exposure: Column | None = None,
    trials: Column | None = None,
) -> Sample:
    """Read and check the columns. Raises `InputError` for anything that a fit would refuse."""
    xs, axes = read_x(x, options) if isinstance(options, RegressionOptions) else (None, ())
    ys = arrays.read_numbers(y, "y")
    given = {"sample_weight": sample_weight, "exposure": exposure, "trials": trials}
    numbers = {k: arrays.read_numbers(v, k) for k, v in given.items() if v is not None}
    groups = None if group is None else arrays.read_ids(group, "group")
    labels, names = (None, []) if label is None else arrays.read_categories(label, "label")
    arrays.require_same_length(y=ys, x=xs, **numbers, group=groups, label=labels)

    missing = np.zeros(len(ys), dtype=bool)
    if xs is not None:
        missing |= np.isnan(xs).reshape(len(xs), len(axes)).any(axis=1)
    for name, values in (("y", ys), *numbers.items()):
        arrays.require_finite(values, name)
        missing |= np.isnan(values)
    counts = numbers.pop("sample_weight", None)
    sample = Sample(ys, xs, counts, **numbers, group=groups, label=labels if names else None)  # type: ignore[arg-type]
    sample = replace(sample, label_names=names, axes=axes, dropped=int(missing.sum()))
    _check_family(sample, options)
    if counts is not None:
        _check_counts(counts)
        missing |= counts == 0
    if missing.any():
        sample = sample.select(~missing)
    if options.period:
        sample = _opened(sample, options.period)
    _check_knowledge(sample, options)
    _check_size(sample, options.n_components or max(len(names), 1))
    _check_widths(sample, options)
    if sample.x is not None and sample.x.ndim > 1 and isinstance(options, RegressionOptions):
        check_covariates(sample.x, axes, max(sample.size, len(sample.y)), options)
    return sample


def _opened(sample: Sample, period: float) -> Sample:
    """With the circle of y cut open in the middle of its emptiest stretch, near 0."""
    rows = np.histogram(sample.y % period, _ARCS, (0, period), weights=sample.counts)[0]
    apart = np.abs((np.arange(_ARCS)[:, None] - np.arange(_ARCS) + _ARCS / 2) % _ARCS - _ARCS / 2)
    cut = float(np.argmin(np.exp(-apart / 2) @ rows) + 0.5) / _ARCS
    circle = period * (cut - round(cut)), period
    return replace(sample, y=Scale(circle=circle).forward(sample.y), circle=circle)


def _check_counts(counts: Array) -> None:
    remedy = "A weight counts rows, so it must be 0 or more."
    arrays.refuse(counts, counts < 0, "sample_weight", "negative_weight", remedy)
    if np.nansum(counts) > MAX_TOTAL_WEIGHT:
        message = f"sample_weight counts more than {MAX_TOTAL_WEIGHT:g} rows."
        raise InputError("too_many_rows", message, "Scale it down.", field="sample_weight")


def _check_family(sample: Sample, options: FitOptions) -> None:
    """y must be what its family or its scale says."""
    family, y = sample.family(options), sample.y
    if family in ("count", "binomial"):
        if options.family not in ("auto", family) or not options.is_plain:
            sizes = "exposure" if sample.trials is None else "trials"
            name = "family" if sample.sizes is None else sizes
            message = f"{name} makes y a {family}, but other options take it for something else."
            remedy = "Leave out family, scale, limits, period, sigma and method."
            raise InputError("invalid_option", message, remedy, field=name)
        kind = Count if family == "count" else Binomial
        kind(Scale(), 0, 1).checked(y, sample.exposure, sample.trials)
    elif options.scale in ("log", "logit"):
        most = np.inf if options.scale == "log" else 100
        remedy = "The log scale takes values from 0, and the logit scale from 0 to 1 or to 100."
        arrays.refuse(y, (y < 0) | (y > most), "y", "outside_scale", remedy)
        if not np.any((y > 0) & (y < (most if np.nanmax(y, initial=0) > 1 or most > 100 else 1))):
            message = f"Every value of y lies on a bound of the {options.scale} scale."
            raise InputError("outside_scale", message, "Leave scale out.", field="y")


def _check_widths(sample: Sample, options: FitOptions) -> None:
    """An option in the units of x or y must be in proportion to them."""
    for name in ("sigma", "bandwidth", "delta", "period", "x_bandwidth", "bounds"):
        if (value := getattr(options, name, None)) is not None:
            column = sample.x if name == "x_bandwidth" and sample.x is not None else sample.y
            width = np.ptp([*value, column[0]]) if name == "bounds" else value
            if not 1 / _PROPORTION < width / np.ptp(column) < _PROPORTION:
                message = f"{name} is {value}, out of all proportion to the data's range."
                remedy = "Give it in the data's own units, or leave it out."
                raise InputError("invalid_option", message, remedy, field=name)


def _check_knowledge(sample: Sample, options: FitOptions) -> None:
    """Groups and labels must suit the method, K and each other."""
    for name in ("group", "label"):
        if getattr(sample, name) is not None and options.method == "minimum_distance":
            message = f"The method 'minimum_distance' cannot use {name}."
            raise InputError("invalid_option", message, "Use 'likelihood'.", field=name)
    most = options.n_components or MAX_COMPONENTS
    if len(sample.label_names) > most:
        message = f"label has {len(sample.label_names):,} values, for at most {most} components."
        remedy = "Use one label per component, and leave the rows of unknown component blank."
        raise InputError("too_many_labels", message, remedy, field="label")
    if sample.group is not None and sample.label is not None:
        both = (sample.group >= 0) & (sample.label >= 0)
        groups, labels = sample.group[both], sample.label[both]
        of_group = np.zeros(len(groups) and groups.max() + 1, dtype=np.intp)
        of_group[groups] = labels
        if (clash := of_group[groups] != labels).any():
            pair = labels[clash][0], of_group[groups[clash][0]]
            message = "One group has the labels {!r} and {!r}.".format(
                *(sample.label_names[code] for code in pair)
            )
            remedy = "Rows of a group share a component: give them one label."
            raise InputError("conflicting_labels", message, remedy, field="label")


def _check_size(sample: Sample, count: int) -> None:
    needed = ROWS_PER_COMPONENT * count
    if (rows := max(sample.size, len(sample.y))) < needed:
        message = (
            f"There are {rows:g} complete rows; with K = {count}, a fit needs at least {needed}."
        )
        remedy = "Give more rows" + (", or lower n_components." if count > 1 else ".")
        raise InputError("too_few_rows", message, remedy, field="y")
    for name, values in (("x", sample.x if len(sample.axes) == 1 else None), ("y", sample.y)):
        width = 1.0 if values is None else np.ptp(values)
        if 0 < width < _NARROWEST:
            message = f"{name} spans only {width:g}, too little to compute with."
            raise InputError("too_small", message, "Use smaller units.", field=name)
        if width == 0:
            remedy = "Choose a column that varies" + (
                ", or fit a mixture to y alone." if name == "x" else "."
            )
            message = f"{name} has the same value in every row."
            raise InputError("constant_column", message, remedy, field=name)
    is_bare = sample.group is None and sample.sizes is None
    if (
        is_bare
        and len(np.unique(sample.y[:1000])) < count
        and (found := len(np.unique(sample.y))) < count
    ):
        message = f"y has {found} distinct values, too few for {count} components."
        raise InputError("too_few_values", message, "Lower n_components.", field="y")

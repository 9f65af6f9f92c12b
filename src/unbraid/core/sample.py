"""The rows of a fit, checked. Whatever cannot be fitted is refused here."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from unbraid import arrays
from unbraid.arrays import Array, Column, Indices, Mask
from unbraid.errors import InputError
from unbraid.options import MAX_COMPONENTS, FitOptions

ROWS_PER_COMPONENT = 5
MAX_TOTAL_WEIGHT = 1e12
_NARROWEST = 1e-140  # Squares of its finest detail stay above 0.


@dataclass(frozen=True)
class Sample:
    """Complete rows. The arrays may be the caller's own: never write to them."""

    y: Array
    x: Array | None = None  # Seconds since 1970 if `x_is_time`.
    counts: Array | None = None  # None: every row counts once.
    group: Indices | None = None  # -1: in no group.
    label: Indices | None = None  # An index into `label_names`; -1: unknown.
    label_names: list[str] = field(default_factory=list)
    x_is_time: bool = False
    dropped: int = 0  # Rows that had a missing value.

    @property
    def size(self) -> float:
        return float(len(self.y) if self.counts is None else self.counts.sum())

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
) -> Sample:
    """Read and check the columns. Raises `InputError` for anything that a fit would refuse."""
    xs, x_is_time = (None, False) if x is None else arrays.read_column(x, "x")
    ys = arrays.read_numbers(y, "y")
    counts = None if sample_weight is None else arrays.read_numbers(sample_weight, "sample_weight")
    groups = None if group is None else arrays.read_categories(group, "group")[0]
    labels, names = (None, []) if label is None else arrays.read_categories(label, "label")
    arrays.require_same_length(y=ys, x=xs, sample_weight=counts, group=groups, label=labels)

    missing = np.zeros(len(ys), dtype=bool)
    for name, values in (("x", xs), ("y", ys), ("sample_weight", counts)):
        if values is not None:
            arrays.require_finite(values, name)
            missing |= np.isnan(values)
    sample = Sample(
        ys, xs, counts, groups, labels if names else None, names, x_is_time, int(missing.sum())
    )
    if counts is not None:
        _check_counts(counts)
        missing |= counts == 0
    if missing.any():
        sample = sample.select(~missing)
    _check_knowledge(sample, options)
    _check_size(sample, options.n_components or max(len(names), 1))
    return sample


def _check_counts(counts: Array) -> None:
    if (counts < 0).any():
        row = int(np.argmax(counts < 0)) + 1
        message = f"sample_weight is {counts[row - 1]:g} in row {row}."
        remedy = "A weight counts rows, so it must be 0 or more."
        raise InputError("negative_weight", message, remedy, field="sample_weight", row=row)
    if np.nansum(counts) > MAX_TOTAL_WEIGHT:
        message = f"sample_weight counts more than {MAX_TOTAL_WEIGHT:g} rows."
        raise InputError("too_many_rows", message, "Scale it down.", field="sample_weight")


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
    if sample.size < needed:
        counted = "" if sample.counts is None else ", as sample_weight counts them"
        message = (
            f"There are {sample.size:g} complete rows{counted}; "
            f"with K = {count}, a fit needs at least {needed}."
        )
        remedy = "Give more rows" + (", or lower n_components." if count > 1 else ".")
        raise InputError("too_few_rows", message, remedy, field="y")
    for name, values in (("x", sample.x), ("y", sample.y)):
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
    if len(np.unique(sample.y[:1000])) < count and (found := len(np.unique(sample.y))) < count:
        message = f"y has {found} distinct values, too few for {count} components."
        raise InputError("too_few_values", message, "Lower n_components.", field="y")

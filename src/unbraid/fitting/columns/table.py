"""The rows of a fit in several columns, checked, and the few that a search works on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unbraid.arrays import Array, Column, Indices, Mask, read_matrix
from unbraid.errors import InputError, LimitError
from unbraid.fitting.binning import thinned
from unbraid.fitting.sample import Sample, prepare
from unbraid.fitting.screening import Screened
from unbraid.fitting.weights import independent
from unbraid.model.data import Data, as_subjects
from unbraid.model.families.multivariate import Multivariate
from unbraid.model.joint import JointModel
from unbraid.options import MAX_COLUMNS, MixtureOptions

_ONE_COLUMN_ONLY = ("method", "limits", "period", "sigma", "bootstrap")
_GLANCE = 1000  # Rows in which to count a column's distinct values.
_FEWEST_CELLS = 5  # That give a column a centre and a width.
_SORTED_ROWS = 200_000  # Sorting more would take longer than fitting them.
_TAIL = 0.005  # Of so many, this share at each end of a column is screened one by one,
_STRIDE = 101  # and one in so many of the rest: a prime, to be out of step with any cycle.
_BLOCK = 1 << 18  # Entries in one block of work on all the rows, which fits the cache.


@dataclass(frozen=True)
class Table:
    names: list[str]
    y: Array  # (n, columns) with NaN for a missing cell.
    sample: Sample  # The rows' counts, labels and subjects. Its y is a key that orders them.
    _draws: dict[int, tuple[Indices, Array]] = field(default_factory=dict, init=False)
    _blocks: dict[Multivariate, list[tuple[slice, Data]]] = field(default_factory=dict, init=False)

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        """The range of each column, without its strays."""
        found = (_outline(values, self.sample.counts).without_strays() for values in self.y.T)
        return [(column.low, column.high) for column in found]

    @cached_property
    def is_inside(self) -> Mask:
        """The rows with no stray cell; all, unless those are most."""
        low, high = np.transpose(self.ranges)
        is_inside = ~((self.y < low) | (self.y > high)).any(axis=1)
        return np.asarray(is_inside | (is_inside.mean() <= 0.5))

    @cached_property
    def inside(self) -> Indices:
        """Those rows; unless they are very many, in an order set by their values."""
        rows = np.flatnonzero(self.is_inside)
        return rows if len(rows) > _SORTED_ROWS else rows[np.argsort(self.sample.y[rows])]

    def draw(self, most: int) -> tuple[Indices, Array]:
        """About `most` of those rows, and their counts."""
        if most not in self._draws:
            drawn = thinned(self._numbered, most)
            self._draws[most] = drawn.y.astype(np.intp), drawn.counts
        return self._draws[most]

    def blocks(self, model: JointModel) -> Iterator[tuple[slice, Data]]:
        """All the rows, a few at a time unless subjects tie them together."""
        if model.family not in self._blocks:
            size = len(self.y)
            step = max(_BLOCK // model.row_cost, 1000) if self.sample.group is None else size
            spans = (slice(start, start + step) for start in range(0, size, step))
            self._blocks[model.family] = [(rows, self.data(model.family, rows)) for rows in spans]
        # Copies, so that what is worked out from each block is let go with it.
        return ((rows, replace(data)) for rows, data in self._blocks[model.family])

    def data(
        self, family: Multivariate, rows: Indices | slice, counts: Array | None = None
    ) -> Data:
        sample = self.sample.select(rows)
        if counts is None:
            counts = np.ones(len(sample.y)) if sample.counts is None else sample.counts
        subject = None if sample.group is None else as_subjects(sample.group)
        return replace(family.read(self.y[rows], counts), label=sample.label, subject=subject)

    @cached_property
    def _numbered(self) -> Data:
        sample, numbers = self.sample.select(self.inside), self.inside.astype(float)
        counts = np.ones(len(numbers)) if sample.counts is None else sample.counts
        subject = None if sample.group is None else as_subjects(sample.group)
        return Data(numbers, counts, counts, counts, label=sample.label, subject=subject)


def screened(values: Array, counts: Array | None) -> Screened:
    """The cells that are not missing."""
    is_known = ~np.isnan(values)
    return Screened.of(values[is_known], None if counts is None else counts[is_known])


def _outline(values: Array, counts: Array | None) -> Screened:
    """A column's tails, where its strays are, and enough of its middle to weigh them against."""
    glance = screened(values[::_STRIDE], None)
    if len(glance.values) * _STRIDE <= _SORTED_ROWS:
        return screened(values, counts)
    low, high = glance.quantile(np.array([_TAIL, 1 - _TAIL]))
    is_kept = (values < low) | (values > high)
    is_kept[::_STRIDE] = True
    kept = values[is_kept]
    stands_for = np.where((kept < low) | (kept > high), 1.0, _STRIDE)
    return screened(kept, stands_for if counts is None else stands_for * counts[is_kept])


def prepare_table(
    options: MixtureOptions,
    y: dict[str, Column],
    sample_weight: Column | None = None,
    group: Column | None = None,
    label: Column | None = None,
    exposure: Column | None = None,
    trials: Column | None = None,
) -> Table:
    """Read and check the columns. Raises `InputError` for anything that a fit would refuse."""
    _check_options(options, len(y), exposure=exposure, trials=trials)
    values = read_matrix(y, "y")
    # All that is not y is checked as for one column, which here holds the rows' numbers.
    numbers = np.where(np.isnan(values).all(axis=1), np.nan, np.arange(len(values)))
    plain = MixtureOptions(n_components=options.n_components)
    sample = prepare(plain, numbers, None, sample_weight, group, label)
    if len(sample.y) < len(values):
        values = values.T[:, sample.y.astype(np.intp)].T
    for name, column in zip(y, values.T, strict=True):
        _check_column(name, column, options)
    # The rule for repeats and weights sees a row as its finest column, at an x made of the others.
    finest = int(np.argmax([len(np.unique(v[:: len(v) // _GLANCE + 1])) for v in values.T]))
    others = sum((_key(values, c) for c in range(len(y)) if c != finest), np.zeros(len(values)))
    sample = independent(replace(sample, y=np.nan_to_num(values[:, finest]), x=others))
    sample = replace(sample, y=others + _key(values, finest), x=None)
    _check_variety(sample.y, options.n_components or 1)
    return Table(list(y), values, sample)


def _key(values: Array, c: int) -> Array:
    """Column c's part of a sum that tells rows apart, whatever the columns' units."""
    key = values[:, c] - np.nanmin(values[:, c])
    key *= np.random.default_rng(c).uniform(1, 2) / (np.nanmax(key) or 1)
    return np.asarray(np.fmax(key, -1, out=key))


def _check_options(options: MixtureOptions, width: int, **sizes: Column | None) -> None:
    if not width:
        raise InputError("missing_column", "y has no columns.", "Give at least one.", field="y")
    if width > MAX_COLUMNS:
        message = f"y has {width:,} columns; a fit takes at most {MAX_COLUMNS}."
        remedy = "Choose fewer, or their first principal components. Each row must be one case."
        raise LimitError("too_many_columns", message, remedy, field="y")
    fields = MixtureOptions.model_fields
    given = [name for name in _ONE_COLUMN_ONLY if getattr(options, name) != fields[name].default]
    given += [name for name, column in sizes.items() if column is not None]
    given += ["family"] * (options.family not in ("auto", "continuous"))
    if given:
        message = f"{given[0]} applies to one column, but y has {width}."
        raise InputError("invalid_option", message, "Leave it out.", field=given[0])


def _check_column(name: str, values: Array, options: MixtureOptions) -> None:
    if (cells := np.count_nonzero(~np.isnan(values))) < _FEWEST_CELLS:
        message = f"Column {name!r} has {cells} values; a fit needs at least {_FEWEST_CELLS}."
        raise InputError("too_few_rows", message, "Leave it out.", field="y", column=name)
    if np.nanmin(values) < np.nanmax(values):
        try:
            prepare(MixtureOptions(scale=options.scale), values)
        except InputError as error:
            error.column, error.message = name, f"Column {name!r}{error.message[1:]}"
            raise


def _check_variety(key: Array, count: int) -> None:
    if len(np.unique(key[:_GLANCE])) < max(count, 2):
        if (found := len(np.unique(key))) == 1:
            message = "y has the same values in every row."
            raise InputError("constant_column", message, "Choose columns that vary.", field="y")
        if found < count:
            message = f"y has {found} distinct rows, too few for {count} components."
            raise InputError("too_few_values", message, "Lower n_components.", field="y")

"""Rows as a model sees them: in standard units, each with its count, subject and label."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from unbraid.arrays import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Data:
    """n rows, or n cells of like rows. A `Family` makes them from recorded values."""

    y: Array  # On the scale of the link.
    counts: Array
    log_background: Array  # The log likelihood of each row if it is a stray.
    log_jacobian: Array  # What turns a log likelihood into one in y's own units.
    x: Array | None = None  # (n,) or (n, covariates): from 0 to 1, or the number of a level.
    lower: Array | None = None  # With `upper`: y is only known to lie between them.
    upper: Array | None = None
    events: Array | None = None  # What was counted, where y is a count.
    trials: Array | None = None
    offset: Array | None = None  # Added to every curve, as log exposure is.
    label: Indices | None = None  # The row's component, or -1.
    subject: Indices | None = None  # From 0; a row in no `group` is a subject of its own.
    designs: dict[object, Any] = field(default_factory=dict, init=False)  # Terms' columns.

    @classmethod
    def at(cls, x: Array) -> Self:
        """Places at which to evaluate functions of x."""
        none = np.broadcast_to(0.0, len(x))
        return cls(none, none, none, none, x)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_ordered(self) -> bool:
        """Whether the rows lie along one number, where curves can meet and part."""
        return self.x is not None and self.x.ndim == 1

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def draws(self) -> Array:
        """What each row counts for in the weights: a subject draws its component only once."""
        if self.subject is None:
            return self.counts
        totals = np.bincount(self.subject, self.counts)[self.subject]
        return self.counts / np.maximum(totals, np.finfo(float).tiny)

    def by_subject(self, values: Array) -> Array:
        """(m, subjects) sums of (m, n) values."""
        return np.asarray(values @ self._members)

    def select(self, rows: Indices | Mask | slice, counts: Array | None = None) -> Self:
        columns: dict[str, Any] = {
            name: column[rows]
            for name in self.__match_args__
            if (column := getattr(self, name)) is not None
        }
        if self.subject is not None:
            columns["subject"] = np.unique_inverse(columns["subject"]).inverse_indices
        if counts is not None:
            columns["counts"] = counts
        return replace(self, **columns)

    @cached_property
    def _members(self) -> Any:
        return sparse.csr_array((np.ones(len(self)), self.subject, np.arange(len(self) + 1)))


def as_subjects(group: Indices) -> Indices:
    """Subjects from `group` codes, in which -1 is a row on its own."""
    codes = np.where(group < 0, -1 - np.arange(len(group)), group)
    return np.unique_inverse(codes).inverse_indices

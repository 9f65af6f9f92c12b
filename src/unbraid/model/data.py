"""Rows as a model sees them: in standard units, each with its count, subject and label."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask, ranks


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
    copies: Array | None = None  # For how many such subjects the row's own stands.
    designs: dict[object, Any] = field(default_factory=dict, init=False)  # Terms' columns.

    @classmethod
    def at(cls, x: Array) -> Self:
        """Places at which to evaluate functions of x."""
        none = np.broadcast_to(0.0, len(x))
        return cls(none, none, none, none, x)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Of rows without subjects."""
        names = [name for name in cls.__match_args__ if getattr(parts[0], name) is not None]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_ordered(self) -> bool:
        """Whether the rows lie along one number, where curves can meet and part."""
        return self.x is not None and self.x.ndim == 1

    @property
    def covariates(self) -> list[Array]:
        return covariates(self.x)

    @cached_property
    def size(self) -> float:
        return float(self.rows.sum())

    @cached_property
    def intervals(self) -> tuple[Array, Array]:
        """Their middles and half-widths."""
        assert self.lower is not None and self.upper is not None
        return (self.lower + self.upper) / 2, (self.upper - self.lower) / 2

    @cached_property
    def rows(self) -> Array:
        """For how many each row stands, in all."""
        return self.counts if self.copies is None else self.counts * self.copies

    @cached_property
    def portions(self) -> Array:
        """Each row's share of its subject."""
        assert self.subject is not None
        totals = self.by_subject(self.counts)[self.subject]
        return self.counts / np.maximum(totals, np.finfo(float).tiny)

    @cached_property
    def draws(self) -> Array:
        """What each row counts for in the weights: a subject draws its component only once."""
        if self.subject is None:
            return self.counts
        return self.portions if self.copies is None else self.portions * self.copies

    @cached_property
    def subject_copies(self) -> Array:
        """(subjects,) `copies`, or ones."""
        return self.by_subject(self.draws)

    def by_subject(self, values: Array) -> Array:
        """(…, subjects) sums of (…, n) values."""
        assert self.subject is not None
        sums = [np.bincount(self.subject, row) for row in values.reshape(-1, len(self))]
        return np.reshape(sums, (*values.shape[:-1], -1))

    def select(self, rows: Indices | Mask | slice, counts: Array | None = None) -> Self:
        columns: dict[str, Any] = {
            name: column[rows]
            for name in self.__match_args__
            if (column := getattr(self, name)) is not None
        }
        if self.subject is not None:
            columns["subject"] = ranks(columns["subject"])
        if counts is not None:
            columns["counts"] = counts
        return replace(self, **columns)


def covariates(x: Array | None) -> list[Array]:
    """The columns of (n,) or (n, covariates)."""
    return [] if x is None else [x] if x.ndim == 1 else list(x.T)


def as_subjects(group: Indices) -> Indices:
    """Subjects from `group` codes, in which -1 is a row on its own."""
    return ranks(np.where(group < 0, -1 - np.arange(len(group)), group))

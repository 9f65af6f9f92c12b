"""Rows that are known to share a component, or known to belong to one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from unbraid.arrays import Array, Indices
from unbraid.core.mixture.cells import Cells
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.sample import Sample

_RULED_OUT = -1e12


@dataclass(frozen=True)
class Units:
    """A unit draws its component once: it is a `group`, or a row on its own.

    Single rows with the same cell and label are held once, with their number in `repeats`.
    Label j stands for component j.
    """

    rows: csr_array  # (units, points)
    repeats: Array
    labels: Indices  # -1: unknown.
    y: Array  # The cells' means.
    n_labels: int
    grouped: bool

    @classmethod
    def of(cls, sample: Sample, cells: Cells, y: Array) -> Self:
        """`y` holds one or two points for each cell."""
        cell, n_cells = cells.locate(sample.y), len(cells.lows)
        counts = np.ones(len(cell)) if sample.counts is None else sample.counts
        label = np.full(len(cell), -1) if sample.label is None else sample.label
        group = np.full(len(cell), -1) if sample.group is None else sample.group
        parts = len(y) // n_cells
        alone, n_labels = group < 0, len(sample.label_names)
        singles = np.bincount((label[alone] + 1) * n_cells + cell[alone], counts[alone])
        kinds = np.flatnonzero(singles)
        present = np.bincount(group[~alone]) > 0
        unit, n_groups = (np.cumsum(present) - 1)[group[~alone]], int(present.sum())
        of_group = np.full(n_groups, -1)
        np.maximum.at(of_group, unit, label[~alone])
        places = np.r_[unit, n_groups + np.arange(len(kinds))], np.r_[cell[~alone], kinds % n_cells]
        entries = np.r_[counts[~alone], np.ones(len(kinds))]
        rows = csr_array((entries, places), shape=(n_groups + len(kinds), n_cells))
        return cls(
            rows=rows[:, np.repeat(np.arange(n_cells), parts)] / parts,
            repeats=np.r_[np.ones(n_groups), singles[kinds]],
            labels=np.r_[of_group, kinds // n_cells - 1],
            y=y,
            n_labels=n_labels,
            grouped=bool(np.any(np.bincount(unit, counts[~alone]) > 1)),
        )

    @property
    def size(self) -> float:
        return float(self.repeats.sum())

    def mean_of(self, values: Array) -> Array:
        """(units,) the mean over each unit's rows of `values` (points,)."""
        return np.asarray(self.rows @ values / self.rows.sum(axis=1))

    def evidence(self, estimate: GroupEstimate) -> Array:
        """(K, units) log weight plus log-likelihood, whatever the labels say."""
        log_pdf = np.maximum(estimate.log_pdf(self.y), -1e3)
        return np.asarray((self.rows @ log_pdf.T + np.log(estimate.weights)).T)

    def obey_labels(self, evidence: Array) -> Array:
        allowed = (self.labels < 0) | (self.labels == np.arange(len(evidence))[:, None])
        return np.where(allowed, evidence, _RULED_OUT)

    def posterior(self, estimate: GroupEstimate) -> tuple[Array, float]:
        """(K, units) memberships, and the log-likelihood."""
        evidence = self.obey_labels(self.evidence(estimate))
        totals = logsumexp(evidence, axis=0)
        return np.exp(evidence - totals), float(self.repeats @ totals)

    def weights(self, memberships: Array) -> Array:
        """(K,) each component's share of the units."""
        sizes = memberships @ self.repeats + 0.05
        return np.asarray(sizes / sizes.sum())

    def cell_counts(self, memberships: Array) -> Array:
        """(K, cells) each component's rows."""
        return np.asarray((memberships * self.repeats) @ self.rows)

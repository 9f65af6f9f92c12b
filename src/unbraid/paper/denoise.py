"""From the mixing measure Ĝ to a partition of the line: smooth, denoise, link (section 5.2)."""

from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array
from unbraid.paper.project import Measure

_LEVELS = 24  # Values of t that are tried: each is under twice the last, up to a million rows.
_CLUMP = 0.25  # A part with under this many times √n rows is a clump in a tail, not a group.
_TIE = 1e-6  # Lengths on a lattice are often equal: any within this share count as such.


@dataclass(frozen=True)
class Sets:
    """The ends of disjoint sets on the line, in ascending order."""

    starts: Array
    ends: Array

    @property
    def gaps(self) -> Array:
        """`d_Haus` is read as the gap between two sets, which is how the proofs use it."""
        return self.starts[1:] - self.ends[:-1]

    @property
    def diameter(self) -> float:
        return float((self.ends - self.starts).max())

    def linked(self, count: int) -> "Sets":
        """Ê_k, by single linkage: on a line, part at the K − 1 widest gaps (Lemmas 5.4, 5.9)."""
        ranking = np.argsort(
            -np.round(self.gaps / (self.gaps.max(initial=0) or 1) / _TIE), kind="stable"
        )
        lasts = np.sort(ranking[: count - 1])
        return Sets(self.starts[np.append(0, lasts + 1)], self.ends[np.append(lasts, -1)])

    def shares(self, measure: Measure) -> Array:
        """(K, atoms) each atom's mass in E_k. These meet midway between the sets (Lemma 5.5)."""
        owners = (self.ends[:-1] + self.gaps * (0.5 + _TIE)).searchsorted(measure.atoms)
        return np.asarray(np.eye(len(self.starts))[:, owners] * measure.masses)


class Smoothed:
    """ĝ = Ĝ * I_δ, exactly: it is heights[i] from edges[i] to edges[i + 1]."""

    def __init__(self, measure: Measure, delta: float) -> None:
        self.measure, self.delta = measure, delta
        self.edges = np.sort(np.r_[measure.atoms - delta, measure.atoms + delta])
        middles = (self.edges[1:, None] + self.edges[:-1, None]) / 2
        self.heights = (np.abs(middles - measure.atoms) <= delta) @ measure.masses / (2 * delta)

    def sets(self, threshold: float, count: int) -> Sets | None:
        """The level set {ĝ > t} (Lemma 5.4), linked into K sets; None if it has fewer parts."""
        above = np.concatenate([[False], self.heights > threshold, [False]])
        starts, ends = self.edges[above[1:] != above[:-1]].reshape(-1, 2).T
        return Sets(starts, ends).linked(count) if len(starts) >= count else None

    def choose_threshold(self, count: int, size: float) -> float:
        """The t that leaves the K sets furthest apart, among those nearest to satisfying (15):

            (D + 4δ) t + W₁(Ĝ, G) / δ < min λ_k

        W₁ is unknown. W₁ / δ bounds the outlying mass (Lemma 5.3), so the mass below t stands in.
        """
        masses = self.heights * np.diff(self.edges)

        def merit(threshold: float) -> tuple[float, float]:
            if (sets := self.sets(threshold, count)) is None:
                return -np.inf, 0.0
            outlying = max(masses[self.heights <= threshold].sum(), _CLUMP / np.sqrt(size))
            needed = (sets.diameter + 2 * self.delta) * threshold + outlying  # Ê_k has ±δ in it.
            slack = sets.shares(self.measure).sum(axis=1).min() - needed
            return min(slack, 0), np.round(sets.gaps / self.delta / _TIE).min(initial=np.inf)

        levels = self.heights.max() * np.geomspace(1 / size, 1, _LEVELS, endpoint=False)
        return float(max(levels, key=merit))

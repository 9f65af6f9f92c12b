"""The tree in which atoms join into groups, and the valleys that part its branches.

Two neighbouring atoms are seen along the line that parts them best, where the rule for one column
applies. Two sets of atoms are also parted if all that joins them is far less dense than both.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from unbraid.arrays import Array, Indices, Mask
from unbraid.fitting.columns.em import State
from unbraid.fitting.valleys import CHARGE, SPIKE_ROWS, ceiling, valleys
from unbraid.model.gaussians import Gaussians
from unbraid.model.shape import normalise

# Gaps between two atoms, in their standard deviations along the line that parts them best:
_ONE_PEAK = 1.5  # up to here they have no valley;
_TOUCHING = 4.0  # up to here they are neighbours, as the pieces of an even band are at √12;
_NEAR, _NEAREST = 6.0, 3  # and up to here, if one is among so many nearest to the other.
_RIPPLE = 0.4  # By which the log heights of atoms differ across an even density.
_BOUNDARY_STEPS = 3  # Of the iteration for the plane between two atoms, which settles quickly.

# Picks one of the links, given the (links, M) sets of atoms at their ends; also its clarity.
Choice = Callable[[Indices, Mask, Mask], tuple[int, float]]


@dataclass(frozen=True)
class Join:
    """Two sets of atoms, and the clarity of the valley between them."""

    one: Mask
    other: Mask
    clarity: float


class Links:
    """The pairs of neighbouring atoms. They connect all atoms."""

    def __init__(self, state: State) -> None:
        atoms, data = state.model.atoms, state.problem.data
        self.rows = state.moments.rows
        self.shared = (state.mass / data.counts) @ state.mass.T  # (M, M) Σ r_j r_k
        centres = replace(data, y=atoms.means, counts=atoms.masses)
        heights = normalise(atoms.log_kernel(centres) + np.log(atoms.masses)[:, None])[1]
        # The log density at each atom, less what may be chance.
        self.heights = heights - _RIPPLE - np.sqrt(atoms.width / 2 / self.rows)
        self._first, self._second, directions, gaps = _neighbours(atoms)
        self._levels = np.minimum(heights[self._first], heights[self._second])
        # Spread rounded values over their cells, whose edges are no valleys.
        dither = np.random.default_rng(0).uniform(-np.sqrt(3), np.sqrt(3), data.y.shape)
        y = data.y + state.problem.grain * dither
        links = zip(self._first, self._second, directions, gaps, strict=True)
        self._clarities = np.array([_clarity(state, y, np.r_[j, k], *w) for j, k, *w in links])

    def tree(self) -> list[Join]:
        """M − 1 joins, from single atoms up to all of them."""
        # From the densest link down, as a falling water line would join islands.
        joins = self._joined(np.ones(len(self._first), dtype=bool), self._least_clear)
        unclear = next((i for i, join in enumerate(joins) if join.clarity > 0), len(joins))
        # Where no valley decides, the sets that share most rows join first.
        is_within = np.zeros(len(self._first), dtype=bool)
        for join in joins[:unclear]:
            both = join.one | join.other
            is_within |= both[self._first] & both[self._second]
        return self._joined(is_within, self._most_shared) + joins[unclear:]

    def _joined(self, allowed: Mask, choose: Choice) -> list[Join]:
        groups, joins, ends = np.arange(len(self.rows)), [], (self._first, self._second)
        while len(live := np.flatnonzero(allowed & (groups[ends[0]] != groups[ends[1]]))):
            one, other = (groups[end[live], None] == groups for end in ends)
            link, clarity = choose(live, one, other)
            joins.append(Join(one[link], other[link], clarity))
            groups[other[link]] = groups[one[link].argmax()]
        return joins

    def _least_clear(self, live: Indices, one: Mask, other: Mask) -> tuple[int, float]:
        """Levelling rows down to a link that lies h below loses about (h − 1 + e⁻ʰ) / 2 each."""
        above = np.maximum(self.heights - self._levels[live, None], 0)
        lost = self.rows * (above + np.expm1(-above)) / 2
        lost = np.minimum(np.vecdot(lost, one), np.vecdot(lost, other))
        depths = np.minimum((above * one).max(axis=1), (above * other).max(axis=1))
        sunken = np.minimum(lost - CHARGE, [ceiling(depth) for depth in depths])
        clarities = np.maximum(self._clarities[live], sunken)
        lighter = np.minimum(one @ self.rows, other @ self.rows)
        if (clarities <= 0).any():
            shared = self.shared[self._first[live], self._second[live]]
            link = np.lexsort((shared, self._levels[live], clarities <= 0))[-1]
        elif (lighter < SPIKE_ROWS).any():  # So few rows are no group, however far.
            return int(np.lexsort((clarities, lighter))[0]), -CHARGE
        else:  # Of two valleys alike, the one that parts more rows stays longer.
            link = np.argmin(clarities * np.sqrt(lighter))
        return int(link), float(clarities[link])

    def _most_shared(self, live: Indices, one: Mask, other: Mask) -> tuple[int, float]:
        """Average linkage."""
        shared = np.vecdot(one @ self.shared, other)
        link = int(np.argmax(shared / (one @ self.rows) / (other @ self.rows)))
        return link, float(min(self._clarities[live[link]], 0))


def _neighbours(atoms: Gaussians) -> tuple[Indices, Indices, Array, Array]:
    """The near pairs and those of a spanning tree, with their directions and gaps."""
    first, second = np.triu_indices(len(atoms), 1)
    directions, gaps = _boundaries(atoms, first, second)
    table = np.zeros((len(atoms), len(atoms)))
    table[first, second] = table[second, first] = gaps + 1e-6
    tree = minimum_spanning_tree(table).toarray()
    reach = np.sort(table)[:, min(_NEAREST, len(atoms) - 1)].clip(_TOUCHING, _NEAR)
    kept = ((table <= np.maximum.outer(reach, reach)) | (tree + tree.T > 0))[first, second]
    return first[kept], second[kept], directions[kept], gaps[kept]


def _boundaries(atoms: Gaussians, first: Indices, second: Indices) -> tuple[Array, Array]:
    """For each pair, the direction w that parts it best, and its gap along that.

    w = (t Σ₁ + (1 − t) Σ₂)⁻¹ (μ₂ − μ₁), where t = σ₂ / (σ₁ + σ₂) along w.
    """
    offsets, t = atoms.means[second] - atoms.means[first] + 1e-9, np.full(len(first), 0.5)
    one, other = atoms.covariances[first], atoms.covariances[second]
    for _ in range(_BOUNDARY_STEPS):
        w = np.linalg.solve(other + t[:, None, None] * (one - other), offsets[..., None])[..., 0]
        sds = np.sqrt([np.vecdot(np.vecdot(own, w[..., None, :]), w) for own in (one, other)])
        t = sds[1] / sds.sum(axis=0)
    return w, 2 * np.vecdot(w, offsets) / sds.sum(axis=0)


def _clarity(state: State, y: Array, pair: Indices, direction: Array, gap: float) -> float:
    """The loss is taken on the rows themselves: atoms ripple along a band whose rows do not."""
    if gap < _ONE_PEAK:
        return -CHARGE
    counts = state.mass[pair].sum(axis=0)
    own = np.flatnonzero(counts > 1e-3 * state.problem.data.counts)
    seen = y[own] @ direction, counts[own]
    found = valleys(state.model.atoms.select(pair).along(direction), counts.sum(), seen)
    return found[0][1] if found else -CHARGE

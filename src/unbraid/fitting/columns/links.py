"""Which atoms make one group: those that no clear valley parts.

Two neighbouring atoms are seen along the line that parts them best, where the rule for one column
applies. Two sets of atoms are also parted if all that joins them is far less dense than both.

    log prior of K = Σ clarities − log C(M − 1, K − 1) + log(Γ(2K) / Γ(K) · Π λ_k) + c K

The second term pays for the choice of K − 1 cuts among M sizeable atoms: a long chain has a gap
somewhere by chance. The third makes the groups' weights Dirichlet(2), which is against tiny groups.
The last corrects the charge for a cut: c = ½ − log max(M / 8, 1).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import gammaln

from unbraid.arrays import Array, Indices, Mask
from unbraid.fitting.columns.em import State
from unbraid.fitting.valleys import CHARGE, SPIKE, SPIKE_ROWS, ceiling, valleys
from unbraid.model.gaussians import Gaussians
from unbraid.model.shape import normalise
from unbraid.options import MAX_COMPONENTS

# Gaps between two atoms, in their standard deviations along the line that parts them best:
_ONE_PEAK = 1.5  # up to here they have no valley;
_TOUCHING = 4.0  # up to here they are neighbours, as the pieces of an even band are at √12;
_NEAR, _NEAREST = 6.0, 3  # and up to here, if one is among so many nearest to the other.
_RIPPLE = 0.4  # By which the log heights of atoms differ across an even density.
_OVERLAP = 10.0  # Log odds against a cut, per share of rows in doubt: two σ apart is no rival.
# Of each cut's charge. One line shows only a part of a valley; and in trials on drawn samples, this
# much found more overlapping groups and split no more single clouds.
_REBATE = 0.5
_FEW_ATOMS = 8  # More are pieces of bands, whose seams EM has moved to where rows chance to be few.
_BOUNDARY_STEPS = 3

Partition = tuple[Indices, float]  # Each atom's group, and a log prior or a clarity.
Choice = Callable[[Indices, Mask, Mask], tuple[int, float]]


def partitions(state: State) -> list[Partition]:
    """For K = 1, 2 and so on. The best has the log prior 0."""
    alone = np.arange(state.size)
    if state.size == 1:
        return [(alone, 0.0)]
    links = _Links(state)
    # From the densest link down, as a falling water line would join islands.
    steps = links.joined(np.ones(len(links.clarities), dtype=bool), links.least_clear)
    unclear = next((i for i, (_, clarity) in enumerate(steps) if clarity > 0), len(steps))
    clear = steps[unclear][0] if unclear < len(steps) else 0 * alone
    # If more groups are asked for than valleys part, those that share fewest rows come apart first.
    steps[:unclear] = links.joined(clear[links.first] == clear[links.second], links.most_shared)
    finer, clarities = zip(*steps[::-1], strict=True)
    groups = [np.unique_inverse(g).inverse_indices for g in (0 * alone, *finer)[:MAX_COMPONENTS]]
    counts, size = np.arange(1, len(groups) + 1), np.sum(links.rows >= SPIKE_ROWS)
    log_priors = np.cumsum([0, *clarities])[: len(groups)] + gammaln(
        np.maximum(size - counts, 0) + 1
    )
    log_priors += gammaln(2 * counts) + (_REBATE - np.log(max(size / _FEW_ATOMS, 1))) * counts
    log_priors += [np.log(np.bincount(each, state.model.atoms.masses)).sum() for each in groups]
    return list(zip(groups, (log_priors - log_priors.max()).tolist(), strict=True))


class _Links:
    """The pairs of neighbouring atoms. They connect all atoms."""

    def __init__(self, state: State) -> None:
        atoms, data = state.model.atoms, state.problem.data
        first, second = np.triu_indices(state.size, 1)
        directions, gaps = _boundaries(atoms, first, second)
        table = np.zeros((state.size, state.size))
        table[first, second] = table[second, first] = gaps + 1e-6
        tree = minimum_spanning_tree(table).toarray()
        reach = np.sort(table)[:, min(_NEAREST, state.size - 1)].clip(_TOUCHING, _NEAR)
        is_link = (table <= np.maximum.outer(reach, reach)) | (tree + tree.T > 0)
        kept = is_link[first, second]
        self.first, self.second, self.rows = first[kept], second[kept], state.moments.rows
        # Spread rounded values over their cells, whose edges are no valleys.
        dither = np.random.default_rng(0).uniform(-np.sqrt(3), np.sqrt(3), data.y.shape)
        y = data.y + state.problem.grain * dither
        links = zip(self.first, self.second, directions[kept], gaps[kept], strict=True)
        self.clarities = np.array([_clarity(state, y, np.r_[j, k], *rest) for j, k, *rest in links])
        centres = replace(data, y=atoms.means, counts=atoms.masses)
        heights = normalise(atoms.log_kernel(centres) + np.log(atoms.masses)[:, None])[1]
        self.levels = np.minimum(heights[self.first], heights[self.second])
        self.heights = heights - _RIPPLE - np.sqrt(atoms.width / 2 / self.rows)  # Less its error.
        self.shared = (state.mass / data.counts) @ state.mass.T

    def joined(self, allowed: Mask, choose: Choice) -> list[Partition]:
        """Join two groups at a time: the groups before each step, and the clarity that it ends."""
        groups, steps = np.arange(len(self.rows)), []
        while len(live := np.flatnonzero(allowed & (groups[self.first] != groups[self.second]))):
            one, other = (groups[end[live], None] == groups for end in (self.first, self.second))
            link, clarity = choose(live, one, other)
            steps.append((groups, clarity))
            groups = np.where(other[link], groups[self.first[live[link]]], groups)
        return steps

    def least_clear(self, live: Indices, one: Mask, other: Mask) -> tuple[int, float]:
        """`one` and `other` (links, M) mark the groups at the ends of the `live` links.

        Levelling rows down to a link that lies h below them loses about (h − 1 + e⁻ʰ) / 2 each.
        """
        above = np.maximum(self.heights - self.levels[live, None], 0)
        lost = self.rows * (above + np.expm1(-above)) / 2
        lost = np.minimum(np.vecdot(lost, one), np.vecdot(lost, other))
        depths = np.minimum((above * one).max(axis=1), (above * other).max(axis=1))
        sunken = np.minimum(lost - CHARGE, [ceiling(depth) for depth in depths])
        clarities = np.maximum(self.clarities[live], sunken)
        lighter = np.minimum(one @ self.rows, other @ self.rows)
        if (clarities <= 0).any():
            shared = self.shared[self.first[live], self.second[live]]
            link = np.lexsort((shared, self.levels[live], clarities <= 0))[-1]
        elif (lighter < SPIKE_ROWS).any():  # So few rows are no group, however far.
            return int(np.lexsort((clarities, lighter))[0]), -CHARGE
        else:  # Of two valleys alike, the one that parts more rows stays longer.
            link = np.argmin(clarities * np.sqrt(lighter))
        return int(link), float(clarities[link])

    def most_shared(self, live: Indices, one: Mask, other: Mask) -> tuple[int, float]:
        """Average linkage. As in one column, a cut costs the more, the more its sides overlap.

        It also pays for the shapes of its sides, since any chain of atoms can be cut in two.
        """
        shared, sizes = np.vecdot(one @ self.shared, other), np.array([one, other]) @ self.rows
        link = int(np.argmax(shared / sizes.prod(axis=0)))
        overlap = shared[link] / sizes[:, link].min()
        cost = _OVERLAP * overlap + np.log(one[link].sum() * other[link].sum())
        cost += max(SPIKE_ROWS - sizes[:, link].min(), 0)
        return link, float(min(self.clarities[live[link]], 0) - cost)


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
    atoms = state.model.atoms
    if gap < _ONE_PEAK:
        ratios = np.linalg.eigvals(atoms.precisions[pair[0]] @ atoms.covariances[pair[1]]).real
        is_spike = ratios.min() > SPIKE**2 or ratios.max() < SPIKE**-2
        rows = state.moments.rows[pair].min()
        return min(rows - SPIKE_ROWS, ceiling(np.inf)) if is_spike else -CHARGE
    counts = state.mass[pair].sum(axis=0)
    own = np.flatnonzero(counts > 1e-3 * state.problem.data.counts)
    seen = y[own] @ direction, counts[own]
    found = valleys(atoms.select(pair).along(direction), counts.sum(), seen)
    return found[0][1] if found else -CHARGE

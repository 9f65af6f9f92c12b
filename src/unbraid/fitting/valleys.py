"""What a group is: a clear valley parts groups, and what nothing parts is one group.

One component of free shape fits as well as several, so the evidence alone cannot count groups.
The log prior odds that a valley parts two groups are its clarity,

    min(log likelihood lost by filling the valley in − CHARGE,  4 · (depth + log 2))

where the depth is in log density. So a valley must be both certain and deep to count for much.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import isotonic_regression

from unbraid.arrays import Array, Indices, Mask, ranks
from unbraid.model.families import Family
from unbraid.model.membership import Membership
from unbraid.model.model import Posterior
from unbraid.model.shape import Atoms, Shape

CHARGE = 1.5  # Also the log odds against parting two groups where there is no valley.
_NESTED = 6.0  # Further log odds against a group that lies wholly under another.
_DEEPEST = 20.0  # Deeper valleys are no clearer.
SPIKE = 10.0  # A peak this many times narrower than what lies beneath it is a group of its own.
SPIKE_ROWS = 5  # Fewer rows are a coincidence.
# Quantiles of two curves' gap, from the top; the very widest may be a loose end.
_PLACES = np.linspace(0.1, 0.9, 9)
# A further curve is already charged by the evidence, so its valley need only be deep enough to be
# clear with this many rows.
_CURVE_ROWS = 2000
_HANDOVER_ROWS = 40  # With these, only a nearly empty valley is clear.
_KNOWN_ROWS = 10  # Labelled in each of two components, which part them however they overlap.
_KNOWN_PURITY = 0.9  # The share of rows that subjects must sort between two to part them.


@dataclass(frozen=True)
class Cut:
    """A way to part the pieces of a shape in two."""

    side: Mask  # The pieces on one side.
    clarity: float


def valleys(
    atoms: Atoms, rows: float, seen: tuple[Array, Array] | None = None
) -> list[tuple[float, float]]:
    """The place and clarity of each valley. Each is judged once the weaker ones are filled.

    The loss is that of the values and counts in `seen`, or else of rows that follow the density.
    """
    y = atoms.nodes
    y = y[np.r_[True, np.diff(y) > atoms.sigmas.min() / 10]]
    y = np.sort(np.r_[y, (y[1:] + y[:-1])[np.diff(y) > atoms.sigmas.max()] / 2])
    log_pdf, widths = np.maximum(atoms.log_pdf(y), -600), np.gradient(y)
    pdf, rising = np.exp(log_pdf), np.diff(log_pdf) > 0
    counts = rows * pdf * widths
    if seen is not None:
        counts = np.bincount(((y[1:] + y[:-1]) / 2).searchsorted(seen[0]), seen[1], len(y))

    def loss(span: slice, increasing: bool) -> float:
        """The log likelihood that is lost if the density must be monotone over `span`."""
        level = isotonic_regression(pdf[span], weights=widths[span], increasing=increasing).x
        return float(counts[span] @ (log_pdf[span] - np.log(level)))

    def clarity(start: int, bottom: int, stop: int) -> float:
        left = start + int(log_pdf[start:bottom].argmax())
        right = bottom + int(log_pdf[bottom:stop].argmax())
        depth = min(log_pdf[left], log_pdf[right]) - log_pdf[bottom]
        lost = min(loss(slice(left, stop), False), loss(slice(start, right + 1), True))
        return min(lost - CHARGE, ceiling(depth))

    falls = np.diff(log_pdf) < 0
    turns = np.flatnonzero(rising | falls)
    bounds = [0, *turns[1:][falls[turns[:-1]] & rising[turns[1:]]], len(y)]
    standing = [clarity(*bounds[i : i + 3]) for i in range(len(bounds) - 2)]
    filled = []
    while standing and standing[weakest := int(np.argmin(standing))] <= 0:
        filled.append((float(y[bounds.pop(weakest + 1)]), standing.pop(weakest)))
        for i in range(max(weakest - 1, 0), min(weakest + 1, len(standing))):
            standing[i] = clarity(*bounds[i : i + 3])
    return [*zip(y[bounds[1:-1]].tolist(), standing, strict=True), *filled]


def cuts(shape: Shape, family: Family, rows: float) -> list[Cut]:
    """Every way to part a shape between neighbouring pieces, or around a spike; clearest first."""
    atoms, owners, pieces = shape.atoms, shape.owners, np.arange(len(shape.starts))
    if len(pieces) == 1:
        return []
    # Detail that recording would hide is no evidence of a valley.
    atoms = family.as_seen(atoms)
    masses = np.bincount(owners, atoms.masses)
    middles = np.bincount(owners, atoms.masses * atoms.positions) / masses
    towering = _towering(shape, atoms, middles)
    spikes = towering > 0
    found = [
        Cut(pieces == piece, min(rows * masses[piece] - SPIKE_ROWS, towering[piece] - CHARGE))
        for piece in np.flatnonzero(spikes)
    ]
    ordered = np.sort(middles[~spikes])
    clarities = np.full(len(ordered) + 1, -CHARGE)
    if len(ordered) > 1:
        for y, clarity in valleys(atoms.select(~spikes[owners]), rows):
            gap = ordered.searchsorted(y)
            clarities[gap] = max(clarities[gap], clarity)
    for middle, clarity in zip(ordered[1:], clarities[1:-1], strict=True):
        side = middles >= middle
        if clarity < 0:  # The less of a valley, the more it counts how well a cut sorts the rows.
            overlap = _overlap(atoms, side[owners])
            clarity *= 1 + (overlap / 2 + _NESTED * max(2 * overlap - 1, 0)) / CHARGE
        found.append(Cut(side, clarity))
    return sorted(found, key=lambda cut: -cut.clarity)


def partition(
    found: list[Cut], masses: Array, concentration: float = 0.0
) -> list[tuple[Indices, float]]:
    """For K = 1, 2, …: each piece's group under the best cuts, and the log prior of that.

    With a `concentration`, the groups' weights have that Dirichlet prior.
    """
    groups: Indices = np.zeros(len(masses), dtype=np.intp)
    clarity = -sum(max(cut.clarity, 0.0) for cut in found)
    partitions = [(groups, clarity)]
    while True:
        trials = []
        for cut in found:
            finer = ranks(2 * groups + cut.side)
            if finer.max() == len(partitions):
                weights = np.bincount(finer, masses) * (len(partitions) + 1) / masses.sum()
                trials.append(
                    (cut.clarity + concentration * np.log(weights).sum(), cut.clarity, finer)
                )
        if not trials:
            return partitions
        gain, own, groups = max(trials, key=lambda trial: trial[0])
        partitions.append((groups, float(clarity + gain)))
        clarity += own


def pair_clarities(posterior: Posterior) -> dict[tuple[int, int], float]:
    """How clearly each pair of components is parted."""
    pairs = combinations(range(posterior.model.count), 2)
    return {pair: _pair_clarity(posterior, *pair) for pair in pairs}


def is_known(posterior: Membership, j: int, k: int) -> bool:
    """Whether labels or subjects tell two components apart, however they overlap."""
    data, both = posterior.data, [j, k]
    if (
        data.label is not None
        and min(data.counts[data.label == i].sum() for i in both) >= _KNOWN_ROWS
    ):
        return True
    rows = posterior.mass[both].sum(axis=1).min()
    shared = np.minimum(*posterior.mass[both]).sum()
    return data.subject is not None and bool(
        rows > _KNOWN_ROWS and shared < (1 - _KNOWN_PURITY) * rows
    )


def _pair_clarity(posterior: Posterior, j: int, k: int) -> float:
    """By a valley between them where both have rows, or by what labels and subjects say."""
    if is_known(posterior, j, k):
        return ceiling(_DEEPEST)
    weights = np.broadcast_to(posterior.weights, posterior.mass.shape)
    light, heavy = sorted((j, k), key=lambda i: posterior.model.weights[i])
    widest = np.argsort(-np.abs(posterior.gaps(j, k)))
    together = np.cumsum((posterior.mass[light] * weights[heavy])[widest])
    levels = np.full(1, 0.5) if posterior.model.curves is None else _PLACES
    places = widest[together.searchsorted(levels * together[-1])]
    lost, held = 0.0, posterior.mass[[j, k]].sum()
    if posterior.model.curves is not None:
        # Curves that take turns along x have only their handover in which to show a valley.
        apart = posterior.mass[light].sum() * posterior.model.weights[heavy] + 1e-9
        held = max(max(held, _CURVE_ROWS) * min(together[-1] / apart, 1) ** 2, _HANDOVER_ROWS)
    for row in places:
        parts = posterior.densities_at(row)
        table = np.hstack(parts)
        table[0] += np.repeat(np.log(weights[:, row]), [len(part.sigmas) for part in parts])
        low, high = sorted((parts[j].mean, parts[k].mean))
        rows = held / weights[[j, k], row].sum() / len(places)
        found = [clarity for y, clarity in valleys(Atoms(*table), rows) if low < y < high]
        lost += max(found, default=-CHARGE) + CHARGE
        if lost > 2 * CHARGE or not found:
            break
    return lost - CHARGE


def ceiling(depth: float) -> float:
    return float(4 * (min(depth, _DEEPEST) + np.log(2)))


def _towering(shape: Shape, atoms: Atoms, middles: Array) -> Array:
    """The log of each piece's height over that of a much wider one beneath it, or else 0."""
    owners, pieces = shape.owners, np.arange(len(middles))
    variances = atoms.sigmas**2 + (atoms.positions - middles[owners]) ** 2
    sds = np.sqrt(np.bincount(owners, atoms.masses * variances) / np.bincount(owners, atoms.masses))
    z = (middles[:, None] - middles) / sds
    heights = np.log(np.bincount(owners, atoms.masses) / sds) - z * z / 2
    own = heights.diagonal().copy()
    np.fill_diagonal(heights, -np.inf)
    beneath = heights.argmax(axis=1)
    # Where the wide one is under half its height, a valley opens and speaks for itself.
    is_spike = (z[pieces, beneath] ** 2 / 2 < np.log(2)) & (SPIKE * sds < sds[beneath])
    heights = np.minimum(own - heights.max(axis=1), ceiling(0)) * is_spike
    return np.where(shape.layout.sizes > 1, heights, ceiling(_DEEPEST / 4))


def _overlap(atoms: Atoms, side: Mask) -> float:
    """The share of the lighter side that lies under the other."""
    y = atoms.nodes
    logs = np.array([atoms.select(which).log_pdf(y) for which in (side, ~side)])
    lighter = min(atoms.masses[side].sum(), atoms.masses[~side].sum())
    return float(np.trapezoid(np.exp(logs.min(axis=0)), y) / lighter)

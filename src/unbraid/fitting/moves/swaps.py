"""Relabelling where curves come close. EM alone never undoes a wrong turn at a crossing."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from unbraid.arrays import Array, Indices, Mask
from unbraid.fitting.em import SEARCH_ORDERS, begin, climb
from unbraid.fitting.scoring import Strips, curve_rows
from unbraid.fitting.solve import Prior, Quadratic, solve
from unbraid.fitting.state import PROBES, Part, State
from unbraid.model.model import Posterior

_NEAR = 8.0  # Standard deviations within which a closest approach may hide a crossing.
_PARTED = 0.7  # Two dips in the gap are one meeting, unless it exceeds this between them.
_VOID, _MOST_VOIDS = 0.07, 12  # A gap in x, as a share of its range, may hide a crossing too.
_SEAM = 0.08  # The reach of a cut, as a share of the range of x.
_PLACES = 30  # Cuts within one such part of the rows count as the same.
_HOPE = 8.0  # What a swap may gain beyond its promise,
_HOPE_IF_UNCLEAR = 50.0  # and what more if its rows or its cuts are muddled with other curves.
_CROWDED = 2.5  # A third curve within this many standard deviations muddles a cut.
_ROUNDS = 4


@dataclass(frozen=True)
class Swap:
    """Two curves exchange the rows from `start` up to `stop`."""

    pair: tuple[int, int]
    start: int
    stop: int
    promise: float  # The gain to expect.
    hope: float  # How much more it may be.


def untangled(state: State, hopeful: bool = True) -> State:
    """Apply swaps while one raises the score. Unless `hopeful`, try only those that promise to."""
    tried: set[tuple[tuple[int, int], int, int]] = set()
    place = max(len(state.problem.data) // _PLACES, 1)
    for _ in range(4 * state.count**2 * state.problem.data.is_ordered):
        fresh = {
            (swap.pair, swap.start // place, swap.stop // place): swap
            for swap in proposed(state)
            if swap.promise + hopeful * swap.hope > 0
        }
        for key in [key for key in fresh if key not in tried][: 3 * state.count - 2]:
            tried.add(key)
            if (trial := applied(state, fresh[key])).score > state.score + 0.5:
                tried = {key} | {old for old in tried if not {*old[0]} & {*key[0]}}
                state = trial
                break
        else:
            break
    return state


def applied(state: State, swap: Swap) -> State:
    """A model like `state`'s, noise and all, refitted to the rows after a swap."""
    posterior, x = state.posterior, state.problem.data.x
    assert x is not None
    stretch = (swap.start <= np.arange(len(x))) & (np.arange(len(x)) < swap.stop)
    # Either side gives the same curves, and the larger side keeps its noise.
    stretch = stretch if stretch.mean() < 0.5 else ~stretch
    # Unclear rows at a cut would hand the old turn on to the new curves: let smoothness decide.
    cuts = x[[cut for cut in (swap.start, swap.stop) if cut < len(x)]]
    at_cut = np.abs(x - cuts[:, None]).min(axis=0) < _SEAM
    trust = np.where(at_cut, exchanged(clarity(posterior), swap.pair, stretch) ** 4, 1)
    membership = exchanged(posterior.responsibilities, swap.pair, stretch)
    return climb(restarted(state, membership, trust), _ROUNDS, rival=state.evidence)


def restarted(state: State, membership: Array, trust: Array) -> State:
    """New curves and weights for another division of the rows, with the old noise and spread."""
    model, fresh = state.model, begin(state.problem, membership, state.parts, trust)
    noises = tuple(noise.shifted(-noise.atoms.mean) for noise in model.noises)
    kept = replace(fresh.model, noises=noises, log_spread=model.log_spread)
    solutions = state.solutions | fresh.solutions
    return replace(state, model=replace(kept, subject_root=model.subject_root), solutions=solutions)


def proposed(state: State) -> list[Swap]:
    """Swaps of a tail, or of the stretch between two meetings, best first, without refitting."""
    rows, clear = curve_rows(state.posterior), clarity(state.posterior)
    pairs = combinations(range(state.count), 2)
    swaps = [swap for pair in pairs for swap in _swaps_of(state, pair, clear, *rows)]
    return sorted(swaps, key=lambda swap: -swap.promise)


def exchanged(table: Array, pair: tuple[int, int], stretch: Mask) -> Array:
    """A (K, n) table in which two curves have exchanged a stretch of rows."""
    order = np.arange(len(table))
    order[list(pair)] = pair[::-1]
    return np.where(stretch, table[order], table)


def clarity(posterior: Posterior) -> Array:
    """(K, n) how much y reveals of whether a row is on a curve: 0 where another meets it."""
    nearest = np.full(posterior.mass.shape, _NEAR)
    for pair in combinations(range(len(nearest)), 2):
        nearest[list(pair)] = np.minimum(nearest[list(pair)], np.abs(posterior.gaps(*pair)))
    return _revealed(nearest)


def _revealed(gaps: Array) -> Array:
    """About the share of a label's information that y holds, for Gaussians at these gaps."""
    return np.asarray(1 - np.exp(-(np.minimum(np.abs(gaps), _NEAR) ** 2) / 5))


def _swaps_of(
    state: State, pair: tuple[int, int], clear: Array, information: Array, pull: Array
) -> list[Swap]:
    posterior, data, both = state.posterior, state.problem.data, list(pair)
    assert data.x is not None and state.model.curves is not None
    gaps = np.abs(posterior.gaps(*pair))
    cuts = np.r_[0, _closest_approaches(data.x, gaps), len(data)]
    if len(cuts) == 2:
        return []
    first, last = np.triu_indices(len(cuts), 1)
    kept = (first > 0) & ((last - first <= 2) | (last == len(cuts) - 1))
    first, last = np.r_[0, first[kept]], np.r_[0, last[kept]]  # The first swaps nothing.

    def swapped(sums: Array) -> Array:
        """(2 · swaps, …) totals of two curves, from their (2 · stretches, …) sums."""
        pairs = sums.reshape(-1, 2, *sums.shape[1:])
        running = np.cumsum([np.zeros_like(pairs[0]), *pairs], axis=0)
        moved = running[last] - running[first]
        return np.asarray(running[-1] - moved + moved[:, ::-1]).reshape(-1, *sums.shape[1:])

    # Where the curves overlap, a row's membership echoes the fit and is no evidence for it.
    revealed, terms = _revealed(gaps), state.model.curves.terms
    information = information[both] * revealed**2
    targets = pull[both] * revealed**2 + information * posterior.heights[both]
    within = np.diff(np.arange(len(data)) >= cuts[:, None], axis=0)[:, None]  # Each stretch.
    own = Strips.of(terms, data).fitting(
        *((within * t).reshape(-1, len(data)) for t in (information, targets))
    )
    quadratic = Quadratic(swapped(own.gram), swapped(own.target))
    prior = Prior.straight(terms, 2 * len(first)).tuned(quadratic, SEARCH_ORDERS, corners=True)
    evidence = solve(quadratic, prior).evidence
    if Part.WEIGHTS not in state.parts:
        draws = posterior.responsibilities[both] * data.draws * revealed
        totals = np.maximum(swapped(np.add.reduceat(draws, cuts[:-1], axis=1).T.ravel()), 0)
        evidence = evidence + xlogy(totals, totals)
    promise = evidence.reshape(-1, 2).sum(axis=1)

    # The promise is too low for curves that overlap all along, as they adapt to either order,
    mass = posterior.mass[both].sum(axis=0)
    sums = np.cumsum([np.r_[0, mass], np.r_[0, mass * (1 - clear[both].mean(axis=0))]], axis=1)
    held, unclear = sums[:, cuts[last]] - sums[:, cuts[first]]
    muddle = (unclear / (held + 1e-9)) ** 2
    # where a third curve crowds a cut, and where a curve carries more than its heights along.
    others = [
        np.abs(posterior.gaps(pair[0], k))[cuts[:-1]] for k in range(state.count) if k not in pair
    ]
    crowded = np.r_[np.any(np.less(others, _CROWDED), axis=0) & (cuts[:-1] > 0), False]
    carries = Part.NOISES in state.parts or data.label is not None or data.subject is not None
    hope = _HOPE + _HOPE_IF_UNCLEAR * (muddle + (crowded[first] | crowded[last] | carries))
    found = zip(cuts[first], cuts[last], promise - promise[0], hope, strict=True)
    return [Swap(pair, *swap) for swap in found][1:]


def _closest_approaches(x: Array, gaps: Array) -> Indices:
    """The rows at which two curves are closest, one for each time that they come near, and
    those that follow a void in x."""
    starts = np.flatnonzero(np.diff(x) > 1e-9) + 1  # Never cut through tied x.
    widths = x[starts] - x[starts - 1]
    voids = starts[np.argsort(-widths)[: min(np.sum(widths > _VOID), _MOST_VOIDS)]]
    probes = starts[:: max(len(starts) // PROBES, 1)]
    gaps = gaps[probes]
    dips = np.flatnonzero((gaps[1:-1] < gaps[:-2]) & (gaps[1:-1] <= gaps[2:])) + 1
    dips = dips[gaps[dips] < _NEAR]
    dips = dips[np.argsort(gaps[dips])]
    partings = np.cumsum(gaps > _PARTED)
    return np.union1d(voids, probes[dips[np.unique(partings[dips], return_index=True)[1]]])

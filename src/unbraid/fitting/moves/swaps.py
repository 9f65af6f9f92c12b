"""Relabelling where curves come close. EM alone never undoes a wrong turn at a crossing."""

from collections.abc import Iterator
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
from unbraid.model.terms import Line, design

_NEAR = 8.0  # Standard deviations within which a closest approach may hide a crossing.
_PARTED = 0.7  # Two dips in the gap are one meeting, unless it exceeds this between them.
_VOID = 0.07  # A gap in x, as a share of its range, may hide a crossing too.
_PLACE = 0.0333  # Cuts within one such part of the range count as the same.
_BLURRED = 3.0  # The scatter of a gap, from other covariates, that rules out a wrong turn.
_END = 2.0  # Past every x.
_HOPE = 8.0  # What a swap may gain beyond its promise,
_HOPE_IF_UNCLEAR = 50.0  # and what more if its rows are muddled, or carry a noise or a label along.
_HOPE_PER_ROW = 0.25  # For each row of a wholly muddled stretch, which has bent both curves.
_ROUNDS = 4  # Of EM, before a trial is judged.


@dataclass(frozen=True)
class Swap:
    """Two curves exchange the rows at which one covariate lies from `start` up to `stop`."""

    pair: tuple[int, int]
    column: int
    start: float
    stop: float
    promise: float  # The gain to expect.
    hope: float  # How much more it may be.


def untangled(state: State, hopeful: bool = True) -> State:
    """Apply swaps while one raises the score. Unless `hopeful`, try only those that promise to."""
    tried: set[tuple[tuple[int, int], int, float, float]] = set()
    for _ in range(4 * state.count**2):
        fresh = {
            (swap.pair, swap.column, swap.start // _PLACE, swap.stop // _PLACE): swap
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
    """With new curves and weights for the rows after a swap, and the old noise and spread."""
    posterior, x = state.posterior, state.problem.data.covariates[swap.column]
    stretch = (swap.start <= x) & (x < swap.stop)
    # Either side gives the same curves, and the larger side keeps its noise.
    stretch = stretch if stretch.mean() < 0.5 else ~stretch
    membership = exchanged(posterior.responsibilities, swap.pair, stretch)
    model, fresh = state.model, begin(state.problem, membership, state.parts)
    noises = tuple(noise.shifted(-noise.atoms.mean) for noise in model.noises)
    model = replace(
        fresh.model, noises=noises, log_spread=model.log_spread, subject_root=model.subject_root
    )
    trial = replace(state, model=model, solutions=state.solutions | fresh.solutions)
    return climb(trial, _ROUNDS, rival=state.evidence)


def proposed(state: State) -> list[Swap]:
    """Swaps of a tail, or of the stretch between two meetings, best first, without refitting."""
    rows, clear = curve_rows(state.posterior), clarity(state.posterior)
    pairs = combinations(range(state.count), 2)
    meetings = ((pair, *found) for pair in pairs for found in _meetings(state.posterior, pair))
    swaps = [swap for meeting in meetings for swap in _swaps_of(state, *meeting, clear, *rows)]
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


def _meetings(posterior: Posterior, pair: tuple[int, int]) -> Iterator[tuple[int, Indices]]:
    """Each covariate along which two curves meet, and a row at each meeting, in ascending order.

    Surfaces can take a wrong turn only along a covariate that all but sets their gap.
    """
    data, curves, gaps = posterior.data, posterior.model.curves, posterior.gaps(*pair)
    assert curves is not None
    columns = [term.column for term in curves.terms if isinstance(term, Line)]
    if not data.is_ordered:
        owners = np.repeat([t.column for t in curves.terms], [t.size for t in curves.terms])
        apart = np.subtract(*curves.coefficients[list(pair)]) * (owners == np.c_[columns])
        shares = apart @ design(curves.terms, data) / posterior.sds[list(pair)].mean(axis=0)
    for index, column in enumerate(columns):
        x = data.covariates[column]
        if data.is_ordered:
            rows = _closest_approaches(x, np.abs(gaps))
        else:
            along = shares[index] + np.mean(gaps - shares[index])
            if (scatter := np.std(gaps - along)) > min(_BLURRED, along.std()):
                continue
            order = np.argsort(x, kind="stable")
            rows = order[_closest_approaches(x[order], np.hypot(along[order], scatter))]
        if len(rows):
            yield column, rows


def _swaps_of(
    state: State,
    pair: tuple[int, int],
    column: int,
    at: Indices,
    clear: Array,
    information: Array,
    pull: Array,
) -> list[Swap]:
    posterior, data, both = state.posterior, state.problem.data, list(pair)
    assert state.model.curves is not None
    x, gaps = data.covariates[column], np.abs(posterior.gaps(*pair))
    cuts = np.r_[-_END, x[at], _END]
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
    within = np.diff(x >= cuts[:, None], axis=0).astype(np.float64)  # Each stretch.
    own = Strips.of(terms, data).fitting(
        *((within[:, None] * t).reshape(-1, len(data)) for t in (information, targets))
    )
    quadratic = Quadratic(swapped(own.gram), swapped(own.target))
    prior = Prior.chosen(terms, quadratic, SEARCH_ORDERS, corners=True)
    evidence = solve(quadratic, prior).evidence
    if Part.WEIGHTS not in state.parts:
        draws = posterior.responsibilities[both] * data.draws * revealed
        totals = np.maximum(swapped((within @ draws.T).ravel()), 0)
        evidence = evidence + xlogy(totals, totals)
    promise = evidence.reshape(-1, 2).sum(axis=1)

    # The promise is too low for curves that overlap all along, as they adapt to either order,
    mass = posterior.mass[both].sum(axis=0)
    sums = np.array([mass, mass * (1 - clear[both].mean(axis=0))]) @ within.T
    sums = np.c_[[0, 0], sums.cumsum(axis=1)]
    held, unclear = sums[:, last] - sums[:, first]
    muddle = (unclear / (held + 1e-9)) ** 2
    # and where a curve carries more than its heights along.
    hope = _HOPE + _HOPE_IF_UNCLEAR * (
        muddle + (Part.NOISES in state.parts or data.label is not None)
    )
    hope += _HOPE_PER_ROW * held * muddle**2
    found = zip(cuts[first], cuts[last], promise - promise[0], hope, strict=True)
    return [Swap(pair, column, *swap) for swap in found][1:]


def _closest_approaches(x: Array, gaps: Array) -> Indices:
    """The rows at which two curves are closest, one for each time that they come near, and
    those that follow a void in x."""
    starts = np.flatnonzero(np.diff(x) > 1e-9) + 1  # Never cut through tied x.
    widths = x[starts] - x[starts - 1]
    voids = starts[widths > _VOID]
    probes = starts[:: max(len(starts) // PROBES, 1)]
    gaps = gaps[probes]
    dips = np.flatnonzero((gaps[1:-1] < gaps[:-2]) & (gaps[1:-1] <= gaps[2:])) + 1
    dips = dips[gaps[dips] < _NEAR]
    dips = dips[np.argsort(gaps[dips])]
    partings = np.cumsum(gaps > _PARTED)
    return np.union1d(voids, probes[dips[np.unique(partings[dips], return_index=True)[1]]])

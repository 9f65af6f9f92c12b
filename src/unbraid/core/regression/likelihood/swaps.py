"""Relabelling where curves come close. EM alone never undoes a wrong turn at a crossing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from unbraid.arrays import Array, Indices
from unbraid.core.regression.expectation import exchanged
from unbraid.core.regression.likelihood.climb import begin, challenge
from unbraid.core.regression.likelihood.model import State, decisiveness
from unbraid.core.regression.likelihood.scoring import curve_terms
from unbraid.core.regression.likelihood.smooth import Quadratic, Tuning

_NEAR = 8.0  # Noise standard deviations within which a closest approach may hide a crossing.
_VOID = 0.07  # As a share of the range of x.
_CROWDED = 50.0  # The hope of a swap at a meeting of three curves.
_SEAM = 0.08  # The reach of a cut, as a share of the range of x.
_PROBES = 200
_TOUCH = 1.5  # Log odds against a touch: curves that meet mostly cross.
_SMOOTHNESS = 0.6  # Its say against the weights', which are what identifies labels (Example 1).


@dataclass(frozen=True)
class Swap:
    """Two curves exchange the rows from `start` up to `stop`."""

    pair: tuple[int, int]
    start: int
    stop: int
    promise: float  # The gain to expect.
    hope: float  # How much more it may be.


def merit(state: State) -> float:
    """The score by which labellings of one model are compared."""
    discount = 0 if state.model.log_weights else (1 - _SMOOTHNESS) * state.model.curves.occam
    return state.objective + discount - _TOUCH * _touches(state)


def _touches(state: State) -> int:
    """How often two curves meet and turn back."""
    step = max(len(state.problem.rows.x) // _PROBES, 1)
    probes = step * np.unique(state.problem.rows.x[::step], return_index=True)[1]
    heights, sds = state.at_rows.heights[:, probes], state.sds[:, probes]
    j, k = np.triu_indices(state.model.count, 1)
    gaps = 2 * (heights[j] - heights[k]) / (sds[j] + sds[k])
    sides = [np.where(np.abs(gap) > 0.6, np.sign(gap), 0) for gap in gaps]
    runs = [side[np.r_[True, np.diff(side) != 0]] for side in sides]
    return sum(int(np.sum((run[1:-1] == 0) & (run[:-2] == run[2:]))) for run in runs)


def untangle(state: State, least: float = -7.0) -> State:
    """Apply swaps while one raises the merit, refitting those that promise at `least` so much."""
    tried: set[tuple[tuple[int, int], int, int]] = set()
    rows, count = state.problem.rows, state.model.count
    if state.model.parts.separate_noise or rows.label is not None or rows.group is not None:
        least *= 5  # The promise of a swap does not see what else a curve carries along.
    failures, coarseness = 0, max(len(rows.x) // 30, 1)
    for _ in range(4 * count**2):
        for swap in propose(state):
            key = swap.pair, swap.start // coarseness, swap.stop // coarseness
            if failures >= 3 * count - 2:
                return state
            is_new = key not in tried or (swap.promise > 0 and swap not in state.memo)
            if is_new and swap.promise + swap.hope * (least < 0) > least:
                tried.add(key)
                trial = apply(state, swap)
                state.memo[swap] = merit(state) - merit(trial)
                if state.memo[swap] < -0.5:
                    tried = {key} | {old for old in tried if not {*old[0]} & {*swap.pair}}
                    state, failures = trial, 0
                    break
                failures += 1
        else:
            break
    return state


def close_calls(state: State) -> list[tuple[Swap, float]]:
    """The swaps that look nearly as good as the present labelling, and what each really loses."""
    close = [swap for swap in propose(state)[: state.model.count] if swap.promise > -4]
    return [(s, state.memo.get(s) or merit(state) - merit(apply(state, s))) for s in close]


def apply(state: State, swap: Swap) -> State:
    """A model like `state`'s, noise and all, refitted to the rows after a swap."""
    model, x = state.model, state.problem.rows.x
    stretch = (swap.start <= np.arange(len(x))) & (np.arange(len(x)) < swap.stop)
    # Either side gives the same curves, and the larger side keeps its noise.
    stretch = stretch if stretch.mean() < 0.5 else ~stretch
    membership = exchanged(state.at_rows.membership, swap.pair, stretch)
    # Unclear rows at a cut would hand the old turn on to the new curves: let smoothness decide.
    cuts = x[[cut for cut in (swap.start, swap.stop) if cut < len(x)]]
    at_cut = np.abs(x - cuts[:, None]).min(axis=0) < _SEAM
    trust = np.where(at_cut, exchanged(state.telling, swap.pair, stretch) ** 4, 1)
    fresh = begin(state.problem, membership, float(state.sds.mean()), model.parts, trust).model
    curves = fresh.curves.shifted(-model.noise.means)
    fresh = replace(fresh, curves=curves, noise=model.noise, log_spread=model.log_spread)
    return challenge(state, fresh, patient=model.count > 2 and swap.hope > _CROWDED)


def propose(state: State) -> list[Swap]:
    """Swaps of a tail, or of the stretch between two meetings, best first, without refitting."""
    if "swaps" not in state.memo:
        terms, pairs = curve_terms(state), combinations(range(state.model.count), 2)
        swaps = [swap for pair in pairs for swap in _pair_swaps(state, pair, *terms)]
        state.memo["swaps"] = sorted(swaps, key=lambda swap: -swap.promise)
    return list(state.memo["swaps"])


def _pair_swaps(state: State, pair: tuple[int, int], information: Array, pull: Array) -> list[Swap]:
    at, design, rows, both = state.at_rows, state.problem.fine, state.problem.rows, list(pair)
    gaps = state.gaps(*pair)
    cuts = np.r_[_closest_approaches(rows.x, gaps), len(gaps)]
    if len(cuts) == 1:
        return []
    first, last = np.triu_indices(len(cuts), 1)
    short = (last - first <= 2) | (last == len(cuts) - 1)
    first, last = np.r_[0, first[short]], np.r_[0, last[short]]  # The first swaps nothing.
    beyond = np.arange(len(gaps)) >= cuts[:, None]

    def swapped(sums: Callable[[Array], Array], terms: Array) -> tuple[Array, Array]:
        totals, tails = sums(terms), sums(beyond * (terms[1] - terms[0]))
        return totals[0] + tails[first] - tails[last], totals[1] - tails[first] + tails[last]

    # Where the curves overlap, a row's membership echoes the fit and is no evidence for it.
    telling = decisiveness(gaps)
    information = information[both] * telling**2
    targets = pull[both] * telling**2 + information * at.heights[both]
    sides = zip(swapped(design.gram, information), swapped(design.project, targets), strict=True)
    root = state.problem.curve_root
    promise = _SMOOTHNESS * np.add(*(Tuning.of(Quadratic(*side), root).best for side in sides))
    if state.model.log_weights is None:
        votes = at.membership[both] * rows.votes * telling
        totals = np.maximum(swapped(lambda terms: terms.sum(axis=1), votes), 0)
        promise += xlogy(totals, totals).sum(axis=0)
    # The promise is too low for curves that overlap all along, as they adapt to either order.
    mass = at.mass[both].sum(axis=0)
    sums = np.cumsum(
        [np.r_[0, mass], np.r_[0, mass * (1 - state.telling[both].mean(axis=0))]], axis=1
    )[:, cuts]
    held, unclear = sums[:, last] - sums[:, first]
    hope = (35 + 0.15 * held * (last == first + 1)) * (unclear / (held + 1e-9)) ** 2
    # So it is where a third curve crowds the cut, and muddles whose rows are whose.
    places, others = cuts[:-1], [k for k in range(state.model.count) if k not in pair]
    offsets = (
        at.heights[others][:, places] - at.heights[both][:, places].mean(axis=0)
    ) / state.sds[pair[0], places]
    crowded = np.r_[(np.abs(offsets) < 2.5).any(axis=0), False]
    hope += _CROWDED * (crowded[first] | crowded[last])
    stretches = zip(cuts[first], cuts[last], promise - promise[0], hope, strict=True)
    return [Swap(pair, *stretch) for stretch in stretches][1:]


def _closest_approaches(x: Array, gaps: Array) -> Indices:
    """The rows at which two curves are closest, one for each time that they come near, and
    those that follow a void in x, where they may have crossed unseen."""
    starts = np.flatnonzero(np.diff(x) > 1e-9) + 1  # Never cut through tied x.
    widths = x[starts] - x[starts - 1]
    voids = starts[np.argsort(-widths)[: min(np.sum(widths > _VOID), 12)]]
    probes = starts[:: max(len(starts) // _PROBES, 1)]
    gaps = gaps[probes]
    dips = np.flatnonzero((gaps[1:-1] < gaps[:-2]) & (gaps[1:-1] <= gaps[2:])) + 1
    dips = dips[gaps[dips] < _NEAR]
    dips = dips[np.argsort(gaps[dips])]
    partings = np.cumsum(gaps > 0.7)  # Dips with no parting between them are one meeting.
    return np.union1d(voids, probes[dips[np.unique(partings[dips], return_index=True)[1]]])

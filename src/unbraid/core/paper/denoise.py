"""From the mixing measure Ĝ to a partition of the line: smooth, denoise, link (section 5.2)."""

from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array
from unbraid.results.density import Density


@dataclass(frozen=True)
class Steps:
    """A function that is heights[i] from edges[i] to edges[i + 1], and 0 elsewhere."""

    edges: Array
    heights: Array


def smooth(measure: Density, delta: float) -> Steps:
    """ĝ = Ĝ * I_δ, exactly."""
    edges = np.sort(np.r_[measure.atoms - delta, measure.atoms + delta])
    edges = edges[np.r_[True, np.diff(edges) > 1e-6 * delta]]
    covered = np.abs((edges[1:] + edges[:-1])[:, None] / 2 - measure.atoms) < delta
    return Steps(edges, covered @ measure.masses / (2 * delta))


def level_set(smoothed: Steps, threshold: float) -> Array:
    """(intervals, 2) the set where ĝ > t (Lemma 5.4)."""
    above = np.r_[False, smoothed.heights > threshold, False]
    return np.asarray(smoothed.edges[above[1:] != above[:-1]].reshape(-1, 2))


def link(intervals: Array, count: int) -> Array:
    """(K, 2) the ends of the sets Ê_k, by single linkage: on a line, part at the widest gaps.

    This needs only that gaps between groups exceed gaps within them, so it serves under the
    separation (13) and under Lemma 5.9 alike. `d_Haus` is read as the gap between two sets.
    """
    gaps = intervals[1:, 0] - intervals[:-1, 1]
    ranking = np.argsort(-np.round(gaps / np.ptp(intervals), 9), kind="stable")
    lasts = np.sort(ranking[: count - 1])
    return np.column_stack([intervals[np.r_[0, lasts + 1], 0], intervals[np.r_[lasts, -1], 1]])


def boundaries(sets: Array) -> Array:
    """(K − 1,) where the partition E_k changes: midway between the sets (Lemma 5.5)."""
    return np.asarray((sets[1:, 0] + sets[:-1, 1]) / 2)


def choose_threshold(measure: Density, smoothed: Steps, count: int, valleys: list[float]) -> float:
    """The lowest t whose partition best follows the `valleys` of Q̂.

    The paper's t depends on the unknown W₁(Ĝ, G). Where valleys are too few, even groups win.
    """
    heights = np.unique(np.r_[0, smoothed.heights])
    thresholds = ((heights[1:] + heights[:-1]) / 2)[np.diff(heights) > 1e-9 * heights[-1]]
    below = np.r_[0, np.cumsum(measure.masses)]
    wanted = below[measure.atoms.searchsorted(valleys)]

    def loss(threshold: float) -> float:
        intervals = level_set(smoothed, threshold)
        if len(intervals) < count:
            return np.inf
        cuts = np.r_[0, below[measure.atoms.searchsorted(boundaries(link(intervals, count)))], 1]
        evenness = np.diff(cuts).min() if len(valleys) < count - 1 else 0
        return float(np.abs(wanted[:, None] - cuts).min(axis=1).sum() - 0.1 * evenness)

    return float(min(thresholds, key=loss, default=0.0))

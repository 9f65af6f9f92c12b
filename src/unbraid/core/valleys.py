"""Where a density parts into groups, and how many groups that makes.

With components of any shape the likelihood cannot count groups: one component fits as well as
several. What the data can show is a valley, so both methods count those.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.options import MAX_COMPONENTS
from unbraid.results.density import Density
from unbraid.results.diagnostics import Candidate

_CHARGE = 3.5  # The log-likelihood that a valley must gain over the same density filled in.
_CLEAR = 6.2  # A valley this wide always parts two groups; see `Valley.width`.
_STEPS = np.array([0, 0.25, 0.5, 0.75, 1, 1.3, 1.6, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 12])


@dataclass(frozen=True)
class Valley:
    y: float
    depth: float  # Log density below the lower of its two peaks.
    support: float  # Log-likelihood gained, less the charge: above 0 if the valley is real.

    @property
    def width(self) -> float:
        """How many σ apart two equal Gaussians lie that have a valley this deep."""
        return float(np.sqrt(8 * (self.depth + np.log(2))))


def find_valleys(density: Density, histogram: Histogram) -> list[Valley]:
    """The supported valleys, deepest first, and then the others, best supported first."""
    profile = _Profile(density, histogram)
    bounds = [0, *profile.minima(), len(profile.y) - 1]
    standing = [profile.valley(*bounds[i : i + 3]) for i in range(len(bounds) - 2)]
    filled: list[Valley] = []
    while standing:
        weakest = min(range(len(standing)), key=lambda i: (standing[i].support, standing[i].depth))
        if standing[weakest].support > 0:
            break
        filled.append(standing.pop(weakest))
        del bounds[weakest + 1]
        for i in range(max(weakest - 1, 0), min(weakest + 1, len(standing))):
            standing[i] = profile.valley(*bounds[i : i + 3])
    return sorted(standing, key=lambda v: -v.depth) + sorted(filled, key=lambda v: -v.support)


def count_supported(valleys: list[Valley]) -> int:
    """The most groups that the data bear out."""
    return 1 + sum(valley.support > 0 for valley in valleys)


def support_for(valleys: list[Valley], count: int) -> float:
    """The support of the weakest valley that `count` groups need."""
    supports = [valley.support for valley in valleys] + [-_CHARGE] * count
    return min(supports[: count - 1], default=np.inf)


def plausible(valleys: list[Valley]) -> list[float]:
    """The places of the valleys that are worth cutting at when more groups are asked for."""
    return [valley.y for valley in valleys if valley.support > 1 - _CHARGE]


def rank_counts(valleys: list[Valley]) -> list[Candidate]:
    """Each number of groups with its score, best first.

    A supported valley parts two groups unless it is under half as wide as the one ranked before
    it, and not clear in itself. Then, as in the paper's (13), it lies within a two-peaked group.
    """
    gains: list[float] = []
    needed = 0.0
    for valley in valleys[: MAX_COMPONENTS - 1]:
        shortfall = (needed**2 - valley.width**2) / 8
        if shortfall > 0:
            gains.append(min(valley.support, -shortfall))
        else:
            gains.append(valley.support)
            needed = min(valley.width / 2, _CLEAR)
    scores = np.cumsum([0.0, *gains, -_CHARGE])[:MAX_COMPONENTS]
    return ranked(dict(enumerate(scores[: scores.argmax() + 4], 1)))


def ranked(scores: dict[int, float]) -> list[Candidate]:
    """The candidates for K, best first, with scores relative to the best."""
    order = sorted(scores, key=lambda count: -scores[count])
    return [Candidate(n_components=k, score=scores[k] - scores[order[0]]) for k in order]


class _Profile:
    """A density on a grid that resolves each atom, with the rows nearest to each point."""

    def __init__(self, density: Density, histogram: Histogram) -> None:
        around = density.atoms + np.outer(np.r_[-_STEPS[1:], _STEPS], density.sigmas)
        between = (density.atoms[1:] + density.atoms[:-1]) / 2
        y = np.sort(np.r_[around.ravel(), between, histogram.means])
        self.y = y[np.r_[True, np.diff(y) > 1e-6 * density.sigmas.min()]]
        self.log_pdf = density.log_pdf(self.y)
        self.widths = np.gradient(self.y)
        nearest = np.searchsorted((self.y[1:] + self.y[:-1]) / 2, histogram.means)
        self.counts = np.bincount(nearest, histogram.counts, len(self.y))
        self.least = max(2.5, 0.2 * np.sqrt(histogram.size))  # Fewer rows are a clump in a tail.

    def minima(self) -> list[int]:
        rising = np.diff(self.log_pdf) > 0
        return [int(i) + 1 for i in np.flatnonzero(~rising[:-1] & rising[1:])]

    def valley(self, start: int, bottom: int, stop: int) -> Valley:
        """The valley at `bottom`, between the peaks that lie from `start` to `stop`."""
        left = start + int(self.log_pdf[start:bottom].argmax())
        right = bottom + int(self.log_pdf[bottom:stop].argmax())
        depth = min(self.log_pdf[left], self.log_pdf[right]) - self.log_pdf[bottom]
        gain = min(self._gain(slice(left, stop), False), self._gain(slice(start, right + 1), True))
        rows = min(self.counts[start:bottom].sum(), self.counts[bottom:stop].sum())
        if rows < self.least:
            gain = min(gain, _CHARGE * rows / self.least)
        return Valley(float(self.y[bottom]), float(depth), gain - _CHARGE)

    def _gain(self, span: slice, rising: bool) -> float:
        """The log-likelihood that is lost if the density must be monotone over `span`."""
        pdf = np.exp(self.log_pdf[span]) + 1e-300
        level: Array = isotonic_regression(pdf, weights=self.widths[span], increasing=rising).x
        return float(self.counts[span] @ np.log(pdf / level))

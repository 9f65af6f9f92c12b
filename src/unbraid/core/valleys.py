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

CLOSE = 1.5  # A number of groups that scores within this of the best is a rival.
_CHARGE = 3.0  # The log-likelihood that a valley must gain over the same density filled in.
_WIDEST = 12.4  # Wider valleys are no clearer.
_SMALL_SHARE = 0.03
_STEPS = np.array([0, 0.25, 0.5, 0.75, 1, 1.3, 1.6, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 12])


@dataclass(frozen=True)
class Valley:
    y: float
    depth: float  # Log density below the lower of its two peaks.
    share: float  # Of the rows, on its lighter side.
    support: float  # Log-likelihood gained, less the charge: above 0 if the valley is real.
    spike: int | None = None  # Set if it is no valley, but an atom that stands out of the rest.

    @property
    def width(self) -> float:
        """How many σ apart two equal Gaussians lie that have a valley this deep."""
        return float(min(np.sqrt(8 * (self.depth + np.log(2))), _WIDEST))

    @property
    def merit(self) -> float:
        """The width, marked down if it parts only a few rows from the rest."""
        return float(self.width * min(np.sqrt(self.share / _SMALL_SHARE), 1))


def find_valleys(density: Density, histogram: Histogram) -> list[Valley]:
    """Every valley, in the order of `in_order`. Each is judged once the weaker ones are filled."""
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
    return in_order(standing + filled)


def in_order(valleys: list[Valley]) -> list[Valley]:
    """The supported valleys by merit, and then the others by support."""
    return sorted(valleys, key=lambda v: (-min(v.support, 0), -v.merit, -v.depth))


def least_rows(size: float) -> float:
    """Fewer rows than this are a clump in a tail, not a group."""
    return max(2.5, 0.2 * float(np.sqrt(size)))


def count_supported(valleys: list[Valley]) -> int:
    """The most groups that the data bear out."""
    return 1 + sum(valley.support > 0 for valley in valleys)


def support_for(valleys: list[Valley], count: int) -> float:
    """The support of the weakest valley that `count` groups need."""
    supports = [valley.support for valley in valleys] + [-_CHARGE] * count
    return min(supports[: count - 1], default=np.inf)


def plausible(valleys: list[Valley]) -> list[Valley]:
    """The valleys that are worth cutting at when more groups are asked for."""
    return [valley for valley in valleys if valley.support > 1 - _CHARGE]


def rank_counts(valleys: list[Valley]) -> list[Candidate]:
    """Each number of groups with its score, best first.

    A supported valley parts two groups unless it is under half as wide as the one ranked before
    it. Then, as in the paper's (13), it lies within a two-peaked group.
    """
    gains: list[float] = []
    needed = 0.0
    for valley in valleys[: MAX_COMPONENTS - 1]:
        shortfall = (needed**2 - valley.width**2) / 8
        if shortfall > 0:
            gains.append(min(valley.support, -shortfall))
        else:
            gains.append(valley.support)
            needed = valley.merit / 2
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
        self.least = least_rows(histogram.size)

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
        return Valley(float(self.y[bottom]), float(depth), rows / self.counts.sum(), gain - _CHARGE)

    def _gain(self, span: slice, rising: bool) -> float:
        """The log-likelihood that is lost if the density must be monotone over `span`."""
        pdf = np.exp(self.log_pdf[span]) + 1e-300
        level: Array = isotonic_regression(pdf, weights=self.widths[span], increasing=rising).x
        return float(self.counts[span] @ np.log(pdf / level))

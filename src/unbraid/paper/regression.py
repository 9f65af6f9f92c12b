"""From the mixture at x0 to the curves at every x (sections 4.2.2, 4.2.3 and 6)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unbraid.arrays import Array
from unbraid.paper.distance import Distance
from unbraid.paper.kernel import Histogram, gaussian_shares
from unbraid.paper.mixture import MixtureEstimate
from unbraid.paper.project import REACH, Measure

_MOST_HEIGHTS = 400  # Lattice points across the range of y, which bounds the time that (8) takes.
_STEPS = 4  # Lattice points to each h: rounding to them moves a curve by h / 16 on average.
_JUMP_PRICE = 0.5  # For a curve that moves by one noise sd, in standard errors of the distance.
_STRAY_SHARE = 0.01  # Of a window's rows: x0's few rows cannot show the tails of the noise.


@dataclass(frozen=True)
class Regression:
    """What the mixture at x0 says of the whole regression (Proposition 4.5)."""

    x0: float
    mixture: MixtureEstimate
    shared: bool  # One noise density, as in (8), or one for each curve, as in (21).

    @cached_property
    def noises(self) -> list[Measure]:
        """f̂_k of (17). A shared f̂ may be any one of them: the heaviest has the most rows."""
        parts = [Measure(g.atoms - g.masses @ g.atoms, g.masses) for g in self.mixture.components]
        return [parts[self.mixture.weights.argmax()]] * len(parts) if self.shared else parts

    def heights(self, windows: Histogram, size: float) -> tuple[Array, int]:
        """(windows, K) the minimisers of (8) or (21), and the rounds that the search took."""
        distance, lattice = self._distance(windows, self.mixture.tuning.bandwidth / _STEPS)
        rounds = distance.minimise()
        variance = max(noise.masses @ noise.atoms**2 for noise in self.noises)
        sd = np.sqrt(variance + self.mixture.tuning.sigma**2)
        reuse = max(windows.size / size, 1)  # The windows that each row falls in.
        evidence = np.sqrt(windows.running[:, -1]) / reuse
        distance.prefer_continuity(evidence, _JUMP_PRICE * (lattice[1] - lattice[0]) / sd)
        return lattice[distance.theta], rounds

    def log_likelihood(self, windows: Histogram) -> float:
        """Σ log Σ_k λ̂_k f̂_k(y − θ_k) over the rows of `windows`, at rough minimisers θ."""
        axis, sigma = windows.axis, self.mixture.tuning.sigma
        distance, lattice = self._distance(windows, sigma / 2)
        distance.minimise()
        counts = np.diff(windows.running)
        window, cell = np.nonzero(counts)
        residuals = axis.low + axis.step * (cell + 0.5) - lattice[distance.theta[window].T]
        offsets = axis.step * np.arange(-axis.cells, axis.cells + 1.0)
        parts = zip(residuals, self._shapes(offsets, axis.step / 2), strict=True)
        expected = sum(np.interp(residual, offsets, shape) for residual, shape in parts)
        return float(counts[window, cell] @ np.log(expected + _STRAY_SHARE / axis.cells))

    def _distance(self, windows: Histogram, step: float) -> tuple[Distance, Array]:
        """(8) on a lattice, and the heights that θ may take: those within the bounds."""
        axis, tuning = windows.axis, self.mixture.tuning
        atoms = np.concatenate([noise.atoms for noise in self.noises])
        reach = REACH * tuning.sigma + tuning.bandwidth
        below, span = atoms.min() - reach, np.ptp(atoms) + 2 * reach
        low, high = np.clip(tuning.bounds, axis.low - axis.span, axis.low + 2 * axis.span)
        step = max(step, max(high - low, span) / _MOST_HEIGHTS)
        heights = np.minimum(low + step * np.arange(round((high - low) / step) + 2), high)
        offsets = below + step * np.arange(round(span / step) + 2)
        y = low + below + step * np.arange(len(heights) + len(offsets) - 1)
        bandwidth = max(tuning.bandwidth, step / 2)
        tables = windows.shares(y, bandwidth), self._shapes(offsets, bandwidth)
        return Distance(*(table * step / (2 * bandwidth) for table in tables)), heights

    def _shapes(self, offsets: Array, bandwidth: float) -> Array:
        """(K, offsets) λ̂_k f̂_k, as the share of all rows within `bandwidth` of each offset."""
        sigma = self.mixture.tuning.sigma
        each = [g.masses @ gaussian_shares(offsets, g.atoms, sigma, bandwidth) for g in self.noises]
        return np.asarray(self.mixture.weights[:, None] * each)

"""The three steps of section 4.2, for a given x0 and K, on rows scaled to the unit square."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.core.paper import kernel
from unbraid.core.paper.distance import Distance
from unbraid.core.paper.mixture import MixtureEstimate, estimate_mixture
from unbraid.core.paper.tuning import Tuning
from unbraid.results.density import Density
from unbraid.results.diagnostics import Convergence

ROWS_PER_CURVE = 6  # The fewest in any window.
_ROWS_PER_CURVE_AT_X0 = 32  # That window must show the whole noise density.
_MOST_HEIGHTS = 300  # Lattice points across the range of y.
_MOST_WINDOWS = 301
_JUMP_PRICE = 0.5  # For a curve that moves by one noise sd, in standard errors of the distance.


@dataclass(frozen=True)
class Model:
    """What the mixture at x0 says of the whole regression (section 4.2.2)."""

    x0: float
    mixture: MixtureEstimate
    shared: bool

    @property
    def count(self) -> int:
        return len(self.mixture.weights)

    @cached_property
    def noises(self) -> list[Density]:
        """f̂_k of (17). Departure: a shared f̂ pools all K, where the paper may take any one."""
        centred = [part.transformed(-part.mean) for part in self.mixture.components]
        if not self.shared:
            return centred
        weighted = zip(self.mixture.weights, centred, strict=True)
        pooled = Density(
            atoms=np.concatenate([part.atoms for part in centred]),
            masses=np.concatenate([weight * part.masses for weight, part in weighted]),
            sigmas=np.concatenate([part.sigmas for part in centred]),
        )
        return [pooled] * self.count


@dataclass(frozen=True)
class Problem:
    table: kernel.JointTable
    x_bandwidth: float
    floor: float  # The least σ.
    given: Tuning

    def around(self, x: Array, least: float) -> Array:
        """(len(x), cells) the histogram of y in the window around each x."""
        return self.table.counts(*self.table.windows(x, self.x_bandwidth, least))

    def around_x0(self, x: Array, count: int) -> Array:
        return self.around(x, min(_ROWS_PER_CURVE_AT_X0 * count, self.table.rows[-1] / 2))

    def model_at(self, x0: float, count: int, *, shared: bool) -> Model:
        """The weights and noise densities, from p̂(· | x0) (Proposition 4.5)."""
        counts = self.around_x0(np.array([x0]), count)[0]
        used = counts > 1e-9 * counts.max()
        variances = np.full(used.sum(), kernel.CELLS**-2 / 12)
        histogram = Histogram(kernel.cell_centres()[used], counts[used], variances)
        given = replace(self.given, bounds=self.given.bounds or (0.0, 1.0))
        return Model(x0, estimate_mixture(histogram, self.floor, count, given), shared)

    def curves(self, model: Model, grid: Array) -> tuple[Array, Convergence]:
        """(points, K) the minimisers of (8), or of (21) if each curve has its own noise.

        Departure: each stands at the mean x of its window, and straight lines join them.
        """
        x = np.linspace(0, 1, int(np.clip(3 / self.x_bandwidth, 51, _MOST_WINDOWS)))
        windows = self.table.windows(x, self.x_bandwidth, ROWS_PER_CURVE * model.count)
        centres, firsts = np.unique(self.table.centres(*windows).round(9), return_index=True)
        counts = self.table.counts(*windows)[firsts]
        distance, heights = self._distance(model, counts, steps_per_sigma=5)
        rounds, gain = distance.minimise()
        rows = counts.sum(axis=1)
        reuse = max(rows.sum() / self.table.rows[-1], 1)  # Windows that each row falls in.
        price = _JUMP_PRICE * np.diff(heights).max() / max(f.sd for f in model.noises)
        distance.prefer_continuity(np.sqrt(rows) / reuse, price)
        found = np.interp(distance.refined(), np.arange(len(heights)), heights)
        curves = np.column_stack([np.interp(grid, centres, curve) for curve in found.T])
        return curves, Convergence(converged=gain < 1e-3, iterations=rounds, residual=gain)

    def log_likelihood(self, model: Model, counts: Array) -> float:
        """Of the windows' `counts`, at rough minimisers of (8)."""
        distance, heights = self._distance(model, counts, steps_per_sigma=1.5)
        distance.minimise()
        found = np.interp(distance.refined(), np.arange(len(heights)), heights)
        window, cell = np.nonzero(counts)
        residuals = kernel.cell_centres()[cell] - found[window].T
        offsets = np.linspace(-1, 1, 2 * kernel.CELLS + 1)
        parts = zip(model.noises, residuals, strict=True)
        pdf = model.mixture.weights @ [np.interp(r, offsets, f.pdf(offsets)) for f, r in parts]
        return float(counts[window, cell] @ np.log(pdf + 0.01))  # A missed row costs only so much.

    def _distance(
        self, model: Model, counts: Array, steps_per_sigma: float
    ) -> tuple[Distance, Array]:
        """(8) on a lattice, and the heights that θ may take: those within the bounds."""
        sigma, bandwidth = float(model.noises[0].sigmas[0]), model.mixture.tuning.bandwidth
        assert bandwidth is not None
        atoms = np.concatenate([noise.atoms for noise in model.noises])
        below, span = atoms.min() - 3 * sigma - bandwidth, np.ptp(atoms) + 6 * sigma + 2 * bandwidth
        low, high = np.clip(self.given.bounds or (0, 1), -1, 2)
        step = max(sigma / steps_per_sigma, max(1.0, high - low, span) / _MOST_HEIGHTS)
        heights = np.minimum(low + step * np.arange(int((high - low) / step) + 2), high)
        offsets = below + step * np.arange(int(span / step) + 2)
        y = low + below + step * np.arange(len(heights) + len(offsets) - 1)
        bandwidth = max(bandwidth, step / 2)
        shapes = [
            kernel.smoothed_gaussians(offsets, noise.atoms, sigma, bandwidth) @ noise.masses
            for noise in model.noises
        ]
        targets = kernel.conditional_density(counts, y, bandwidth)
        return Distance(step * targets, step * model.mixture.weights[:, None] * shapes), heights

"""One column, ready for either method, and resampled for the bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.core.by_paper import candidates, densities
from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import Cells, PointMasses
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.known import estimate_with_units, refit_with_units
from unbraid.core.mixture.likelihood import estimate_groups
from unbraid.core.mixture.oddities import find_lone_cells
from unbraid.core.mixture.scoring import maximise
from unbraid.core.mixture.simplify import haze
from unbraid.core.mixture.ties import Ties
from unbraid.core.mixture.units import Units
from unbraid.core.progress import silent
from unbraid.core.sample import Sample
from unbraid.core.screening import Screened
from unbraid.options import MixtureOptions
from unbraid.paper import estimate_mixture
from unbraid.results.density import Density
from unbraid.results.diagnostics import Convergence

_FINEST = 1e-9  # The least σ, in standard units.


@dataclass(frozen=True)
class Problem:
    cells: Cells
    histogram: Histogram
    resolution: float  # In the data's units.
    floor: float  # The least σ.
    points: PointMasses | None = None
    units: Units | None = None
    paper: MixtureOptions | None = None  # Set for the paper's method.
    column: Screened | None = None  # Its rows; a resample has only the histogram.

    @classmethod
    def of(cls, sample: Sample, column: Screened, options: MixtureOptions) -> Self:
        ties = Ties.of(column, options.n_components)
        by_paper = options.method == "minimum_distance"
        cells = Cells.of(column, 9 if by_paper else 7, ties.points)
        floor = max(ties.resolution / 2, 0.7 * ties.heaping) / cells.scale + _FINEST
        if by_paper:
            return cls(cells, cells.histogram, ties.resolution, floor, paper=options, column=column)
        if options.sigma:
            floor = max(options.sigma / cells.scale, _FINEST)
        known = sample.group is not None or sample.label is not None
        if (lone := find_lone_cells(cells.histogram, floor)).any():
            sample = sample.select(~lone[cells.locate(sample.y)]) if known else sample
            cells = cells.only(~lone)
        points = cells.as_points(ties.resolution)
        masses = cells.point_masses(ties, len(points.means) // len(cells.lows))
        problem = cls(cells, points, ties.resolution, floor, masses)
        if not known:
            return problem
        inside = sample.select(column.contains(sample.y))
        return replace(problem, units=Units.of(inside, cells, points.means))

    def estimate(self, count: int | None, tick: Callable[[], None]) -> GroupEstimate:
        if self.paper is not None:
            return self._by_paper(self.paper)
        if self.units is not None:
            return self._unrounded(
                estimate_with_units(self.histogram, self.units, self.floor, count, tick)
            )
        return self._unrounded(estimate_groups(self.histogram, self.floor, count, self.points))

    def refit(self, start: GroupEstimate) -> GroupEstimate:
        """The estimate with the settings, or from the shapes, of `start`."""
        if start.tuning is not None:
            count = len(start.weights)
            return self._by_paper(
                MixtureOptions(n_components=count, method="minimum_distance", **vars(start.tuning))
            )
        if self.units is not None:
            return self._unrounded(refit_with_units(self.histogram, self.units, start))
        strays = start.strays / np.ptp(self.histogram.means) + haze(self.histogram)
        fit = maximise(start.shapes, self.histogram, beneath=strays, steps=8)
        return self._unrounded(GroupEstimate.of(fit.shapes, fit.convergence))

    def resampled(self, rng: np.random.Generator) -> Self:
        """As many rows, or units, drawn from these with replacement."""
        counts = self.histogram.counts if self.units is None else self.units.repeats
        drawn = rng.multinomial(max(round(counts.sum()), 1), counts / counts.sum()).astype(float)
        if self.units is None:
            return replace(
                self, histogram=replace(self.histogram, counts=drawn + 1e-9), column=None
            )
        histogram = replace(self.histogram, counts=drawn @ self.units.rows + 1e-9)
        return replace(self, histogram=histogram, units=replace(self.units, repeats=drawn))

    def _by_paper(self, options: MixtureOptions) -> GroupEstimate:
        centre, scale, column = self.cells.centre, self.cells.scale, self.column
        y = column.values if column else centre + scale * self.histogram.means
        running = column.cumulative if column else np.r_[0, self.histogram.counts.cumsum()]
        counts = None if running is None else np.diff(running)
        found = estimate_mixture(y, counts, 2 * scale * (self.floor - _FINEST), options, silent)
        components = densities(found.components, found.tuning.sigma)
        return GroupEstimate(
            found.weights,
            [component.transformed(-centre / scale, 1 / scale) for component in components],
            Convergence(converged=True, iterations=1, residual=0),  # A linear programme.
            supported=found.supported,
            candidates=candidates(found.scores),
            tuning=found.tuning,
        )

    def _unrounded(self, estimate: GroupEstimate) -> GroupEstimate:
        """Sheppard's correction: less the variance that rounding added, and halving the cells."""
        added = (1 / 12 + 1 / 16) * (self.resolution / self.cells.scale) ** 2

        def narrowed(density: Density) -> Density:
            least = np.minimum(density.sigmas, self.floor)
            sigmas = np.sqrt(np.maximum(density.sigmas**2 - added, least**2))
            return Density(atoms=density.atoms, masses=density.masses, sigmas=sigmas)

        return replace(estimate, components=[narrowed(c) for c in estimate.components])

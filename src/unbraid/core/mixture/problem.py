"""One column, ready for either method, and resampled for the bootstrap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import Cells, PointMasses
from unbraid.core.mixture.ties import Ties
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.known import estimate_with_units
from unbraid.core.mixture.likelihood import estimate_groups
from unbraid.core.mixture.units import Units
from unbraid.core.paper import estimate_mixture
from unbraid.core.paper.tuning import Tuning
from unbraid.core.sample import Sample
from unbraid.core.screening import Screened
from unbraid.core.valleys import count_supported, rank_counts
from unbraid.options import MixtureOptions
from unbraid.results.diagnostics import Convergence

_FINEST = 1e-9  # The least σ, in standard units.


@dataclass(frozen=True)
class Problem:
    cells: Cells
    histogram: Histogram
    resolution: float  # In the data's units.
    floor: float  # The least σ.
    points: PointMasses | None
    units: Units | None = None
    tuning: Tuning | None = None  # Set for the paper's method.

    @classmethod
    def of(cls, sample: Sample, column: Screened, options: MixtureOptions) -> Self:
        by_paper = options.method == "minimum_distance"
        ties = Ties.of(column, options.n_components)
        cells = Cells.of(column, 9 if by_paper else 6 if column.size < 50_000 else 7, ties.points)
        if ties.resolution and not by_paper:
            cells = cells.halved(ties.resolution)
        floor = max(ties.resolution / 2, 0.7 * ties.heaping) / cells.scale + _FINEST
        problem = cls(
            cells,
            (cells if by_paper else cells.cautious()).histogram,
            ties.resolution,
            floor,
            cells.point_masses(ties),
        )
        if by_paper:
            return replace(problem, tuning=Tuning.given(options, cells.centre, cells.scale))
        if options.sigma:
            problem = replace(problem, floor=max(options.sigma / cells.scale, _FINEST))
        if sample.group is None and sample.label is None:
            return problem
        return replace(problem, units=Units.of(sample.select(column.contains(sample.y)), cells))

    def estimate(self, count: int | None) -> GroupEstimate:
        if self.units is not None:
            return estimate_with_units(self.histogram, self.units, self.floor, count)
        if self.tuning is None:
            return estimate_groups(self.histogram, self.floor, count, self.points)
        found = estimate_mixture(self.histogram, self.floor, count, self.tuning)
        return GroupEstimate(
            found.weights,
            found.components,
            Convergence(converged=True, iterations=1, residual=0),  # A linear programme.
            supported=count_supported(found.valleys),
            candidates=rank_counts(found.valleys),
            tuning=found.tuning,
        )

    def resampled(self, rng: np.random.Generator) -> Self:
        """As many rows, or units, drawn from these with replacement."""
        counts = self.histogram.counts if self.units is None else self.units.repeats
        drawn = rng.multinomial(max(round(counts.sum()), 1), counts / counts.sum()).astype(float)
        if self.units is None:
            return replace(self, histogram=replace(self.histogram, counts=drawn + 1e-9))
        histogram = replace(self.histogram, counts=drawn @ self.units.rows + 1e-9)
        return replace(self, histogram=histogram, units=replace(self.units, repeats=drawn))

"""One column, ready for either method, and resampled for the bootstrap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import Cells
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.known import estimate_with_units
from unbraid.core.mixture.likelihood import estimate_groups, with_counts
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
    units: Units | None = None
    tuning: Tuning | None = None  # Set for the paper's method.

    @classmethod
    def of(cls, sample: Sample, column: Screened, options: MixtureOptions) -> Self:
        by_paper = options.method == "minimum_distance"
        cells = Cells.of(column, 10 if by_paper else 7 if column.size < 50_000 else 8)
        # With no more values than groups, each value is a point mass and not an interval.
        is_rounded = len(cells.lows) > max(options.n_components or 0, 2)
        resolution = column.resolution if is_rounded else 0.0
        floor = max(resolution / 2 / cells.scale, _FINEST)
        problem = cls(cells, cells.histogram, resolution, floor)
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
            return estimate_groups(self.histogram, self.floor, count)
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
            return replace(self, histogram=with_counts(self.histogram, drawn))
        histogram = replace(self.histogram, counts=drawn @ self.units.rows + 1e-9)
        return replace(self, histogram=histogram, units=replace(self.units, repeats=drawn))

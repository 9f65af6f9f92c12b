"""What either method hands back, before it is checked and dressed as a result."""

from dataclasses import dataclass, field

from unbraid.arrays import Array
from unbraid.results.density import Density
from unbraid.results.diagnostics import Candidate, Convergence, Settings


@dataclass(frozen=True)
class CurveEstimate:
    """K curves in the data's units, in any order. Functions of x are (points, K), on `grid`."""

    grid: Array
    curves: Array
    weights: Array
    noises: list[Density]  # One for each curve, with mean 0.
    settings: Settings
    convergence: Convergence
    candidates: list[Candidate] = field(default_factory=list)

"""What either method hands back, before it is checked and dressed as a result."""

from dataclasses import dataclass, field

from unbraid.arrays import Array
from unbraid.results.density import Density
from unbraid.results.diagnostics import Candidate, Convergence, Settings


@dataclass(frozen=True)
class Uncertainty:
    errors: Array  # (points, K) standard errors of the curves.
    weight_intervals: Array  # (K, 2)
    slope_errors: Array | None = None  # (points, K)
    freedom: Array | None = None  # (K,) residual degrees of freedom.
    noise_rows: Array | None = None  # (K,) the labelled rows that would tell as much of the noise.
    maxima: Array | None = None  # (resamples, K)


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
    needless_pair: tuple[int, int] | None = None  # Two curves that one would replace as well.
    rival_count: int | None = None  # A larger K that does nearly as well.
    # Pairs that could exchange their rows at some x, and the log odds against that.
    close_calls: list[tuple[set[int], float, float]] = field(default_factory=list)
    local_weights: Array | None = None
    spread: Array | None = None
    stray_weight: float = 0.001
    uncertainty: Uncertainty | None = None

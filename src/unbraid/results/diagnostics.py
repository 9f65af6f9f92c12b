"""What a fit says about itself."""

from typing import Literal

from unbraid.record import Record, XValue

SURE = 0.95  # A row's component, or the way through a meeting, is doubtful below this probability.
READING_NOTE = "reading_note"  # A warning's code: how the file was read, and no fault of the fit.


class FitWarning(Record):
    code: str
    """Stable, for programs."""
    message: str
    """What it means for the reader, in plain words."""


class Candidate(Record):
    """A number of components that was tried."""

    n_components: int
    score: float
    """Its support, in units of log-likelihood, relative to the chosen K's; higher is better."""


class Convergence(Record):
    """How the optimiser ended."""

    converged: bool
    iterations: int
    residual: float
    """The log-likelihood that the last step was worth, whichever way it went."""


class Separation(Record):
    """How far apart the closest two components are; for curves, at the x where that is most."""

    x: XValue | None = None
    gap: float
    """The distance between their means, in units of y."""
    ratio: float
    """The gap in noise standard deviations."""
    overlap: float
    """The share of the smaller one's density that lies under the other's, from 0 to 1."""


class Meeting(Record):
    """A stretch of x where two curves come within the noise of each other, and part again."""

    components: tuple[int, int]
    x: XValue
    """Where they are closest."""
    start: XValue
    end: XValue
    kind: Literal["cross", "touch"]
    confidence: float
    """The probability that the labels follow the right curves through it; 0.5 is a guess."""


class Settings(Record):
    """What the fit used, whether given or chosen. See the options of the same names."""

    sigma: float
    resolution: float = 0.0
    """The step to which y was found to be rounded; 0 if it was not."""
    family: Literal["continuous", "count", "binomial"] = "continuous"
    scale: Literal["linear", "log", "logit"] = "linear"
    """For counts and binomials, that of the link."""
    x_scale: Literal["linear", "log"] | None = None
    limits: tuple[float | None, float | None] | None = None
    period: float | None = None
    design_effect: float = 1.0
    """How many of the rows, counted by `sample_weight`, are worth one independent row."""
    bootstrap: int = 0
    noise: Literal["shared", "separate"] | None = None
    varying_weights: bool | None = None
    varying_spread: bool | None = None
    degrees_of_freedom: list[float] | None = None
    """Each curve's flexibility; 2 is a straight line."""
    group_correlation: float | None = None
    """The share of the noise's variance that the rows of a `group` have in common."""
    x0: XValue | None = None
    x_bandwidth: float | None = None
    bandwidth: float | None = None
    delta: float | None = None
    threshold: float | None = None
    bounds: tuple[float, float] | None = None

"""What a caller may set for a fit. Python, HTTP and the command line all use these."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from unbraid.errors import InputError

MAX_COMPONENTS = 12
MAX_COVARIATES = 50
MAX_COLUMNS = 50
MAX_GRID_SIZE = 2001
MAX_BOOTSTRAP = 1000

Method = Literal["likelihood", "minimum_distance"]
Noise = Literal["auto", "shared", "separate"]
Order = Literal["weight", "mean"]
Switch = bool | Literal["auto"]
Names = Annotated[list[str], Field(max_length=MAX_COVARIATES)] | None
Count = Annotated[int, Field(ge=1, le=MAX_COMPONENTS)]
Positive = Annotated[float, Field(gt=0)]

PAPER_ONLY = ("bandwidth", "x_bandwidth", "x0", "delta", "threshold", "bounds")


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, /, **values: Any) -> Self:
        """Validate `values`, raising `InputError` for the first fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
            raise cause
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            known = get_close_matches(name, cls.model_fields) or cls.model_fields
            remedy = f"Use one of: {', '.join(known)}."
            raise InputError("unknown_option", f"There is no option {name!r}.", remedy, field=name)
        message = f"{name} cannot be {fault['input']!r}."
        raise InputError("invalid_option", message, f"{fault['msg']}.", field=name)


Label = Annotated[str, Field(min_length=1, max_length=200)]


class JobLabels(Options):
    """What a job on a server can be found by. They have no bearing on its fit."""

    name: Label | None = None
    """What to call the job; it need not be unique."""
    tags: list[Label] = Field(default=[], max_length=20)
    """Any texts by which to list the job."""


class FitOptions(Options):
    """Options of both models. Whatever is left out is chosen from the data."""

    n_components: Count | None = None
    """K, the number of curves or groups."""
    component_range: tuple[Count, Count] | None = None
    """The least and the most that K may be, if it is chosen from the data."""
    method: Method = "likelihood"
    """`likelihood` is the more accurate; `minimum_distance` is the paper's estimator."""
    family: Literal["auto", "continuous", "count", "binomial"] = "auto"
    """What y is: a measurement, a count, or a number of successes."""
    scale: Literal["auto", "linear", "log", "logit"] = "auto"
    """The scale on which a measurement is fitted. Answers are always in y's own units."""
    limits: tuple[float | None, float | None] | None = None
    """(lower, upper): a value at a limit means "this or beyond". Either may be null."""
    period: Positive | None = None
    """y is an angle or a time of day, and comes round after this much, such as 360 or 24."""
    shape: Literal["auto", "normal"] = "auto"
    """`normal` makes each group, or each curve's noise, one Gaussian on the fit's scale."""
    order: Order = "weight"
    """How the components are numbered: heaviest first, or lowest mean first."""
    bootstrap: Annotated[int, Field(ge=0, le=MAX_BOOTSTRAP)] = 0
    """Resamples to refit for simultaneous bands; 200 is usual."""
    grid_size: Annotated[int, Field(ge=51, le=MAX_GRID_SIZE)] = 301
    """Points at which the result holds each curve and density."""
    sigma: Positive | None = None
    """The width of the Gaussian in f = φ_σ * G: the finest detail of a density, in units of y."""
    bandwidth: Positive | None = None
    """`minimum_distance` only: the kernel's half-width in y."""
    delta: Positive | None = None
    """`minimum_distance` only: the half-width δ that smooths the mixing measure."""
    threshold: Positive | None = None
    """`minimum_distance` only: the level t below which the smoothed measure is noise."""
    bounds: tuple[float, float] | None = None
    """`minimum_distance` only: the lowest and highest y that an atom or a curve may take."""

    @property
    def is_plain(self) -> bool:
        """Whether nothing says that y is a measurement."""
        given = self.scale != "auto" or self.limits or self.period or self.sigma
        return not given and self.method == "likelihood"

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        for name in PAPER_ONLY:
            if self.method == "likelihood" and getattr(self, name, None) is not None:
                message = f"{name} belongs to the method 'minimum_distance'."
                remedy = "Choose that method, or leave the option out."
                raise InputError("invalid_option", message, remedy, field=name)
        recorded = {"scale": self.scale not in ("auto", "linear"), "shape": self.shape != "auto"}
        recorded |= {"limits": self.limits not in (None, (None, None)), "period": bool(self.period)}
        for name in filter(recorded.get, recorded):
            if self.method == "minimum_distance":
                message = f"The method 'minimum_distance' cannot use {name}."
                raise InputError("invalid_option", message, "Use 'likelihood'.", field=name)
        if (ends := self.component_range) and (ends[0] > ends[1] or self.n_components):
            message = "component_range takes the place of n_components, with the least first."
            raise InputError(
                "invalid_option", message, "Give (least, most).", field="component_range"
            )
        if self.limits and None not in self.limits and self.limits[0] >= self.limits[1]:  # type: ignore[operator]
            message = "The lower limit is not below the upper one."
            raise InputError("invalid_option", message, "Give (lower, upper).", field="limits")
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            message = "The first bound is not below the second."
            raise InputError("invalid_option", message, "Give (low, high).", field="bounds")
        return self


class MixtureOptions(FitOptions):
    """Options for groups in one column or several."""


class RegressionOptions(FitOptions):
    """Options for curves through (x, y) rows."""

    noise: Noise = "auto"
    """One noise density for all curves, or one for each."""
    varying_weights: Switch = "auto"
    """Whether the share of rows on each curve changes with x."""
    varying_spread: Switch = "auto"
    """Whether the noise widens and narrows with x."""
    linear: Names = None
    """Covariates whose effect is a straight line."""
    shared: Names = None
    """Covariates whose effect is the same on every curve."""
    categorical: Names = None
    """Covariates that are categories, although they hold numbers."""
    weights_on: Names = None
    """The covariates on which the share of rows on each curve depends."""
    x0: float | str | None = None
    """`minimum_distance` only: the point of separation; an ISO 8601 date if x holds dates."""
    x_bandwidth: Positive | None = None
    """`minimum_distance` only: the kernel's half-width in x; in seconds if x holds dates."""

    @model_validator(mode="after")
    def _check_variation(self) -> Self:
        for name in ("varying_weights", "varying_spread", "linear", "shared", "weights_on"):
            if self.method == "minimum_distance" and getattr(self, name) not in (
                "auto",
                False,
                None,
            ):
                message = f"The method 'minimum_distance' cannot fit {name}."
                raise InputError("invalid_option", message, "Use 'likelihood'.", field=name)
        return self

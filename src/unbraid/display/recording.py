"""How the fit took its values to be recorded, in plain words."""

from collections.abc import Iterator

from unbraid.display.wording import counted, noun, number, plain
from unbraid.results import RegressionResult, Result

_DISCOUNT = 1.05  # A design effect nearer to 1 is not worth a sentence.


def recording(fit: Result) -> Iterator[str]:
    """Nothing is said of exact measurements on a linear scale, each of them one row."""
    settings, y = fit.settings, plain(fit.y_name)
    if fit.exposure_name:
        yield f"{y} is taken as a count, and shown per unit of {plain(fit.exposure_name)}."
    elif fit.trials_name:
        yield f"{y} is taken as successes out of {plain(fit.trials_name)}, and shown as a share."
    elif settings.family == "count":
        yield f"{y} is taken as a count."
    elif settings.family == "binomial":
        yield f"{y} is taken as yes or no; the values shown are probabilities."
    elif settings.scale != "linear":
        yield f"{y} is fitted on a {settings.scale} scale; the values shown are in its own units."
    if isinstance(fit, RegressionResult) and settings.x_scale == "log":
        yield f"{plain(fit.x_name)} is fitted on a log scale."
    for limit, side in zip(settings.limits or (), ("below", "above"), strict=False):
        if limit is not None:
            yield f"Values at or {side} {limit:,.6g} are censored: they may lie further {side}."
    if settings.period and (circle := fit.parameters.family.scale.circle):
        start, period = circle
        turn = number(start, start + period, scale=period)
        yield f"{y} comes round after {period:,.6g}; the values shown run from {turn}."
    if settings.design_effect > _DISCOUNT:
        worth = counted(fit.n_rows / settings.design_effect, "independent row")
        yield f"Weights and repeats are discounted: the rows are worth {worth}."
    if settings.group_correlation is not None and fit.n_components > 1:
        yield f"Shares are of subjects, not of rows: each subject has one {noun(fit)}."

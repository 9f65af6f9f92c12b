"""A saved fit that a caller uploads. It is stored only if it is bounded, whole and able to work."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic_core import to_json

from unbraid.errors import InputError, LimitError, UnbraidError
from unbraid.fits import AdditiveFit, ColumnsFit, Fit, RegressionFit
from unbraid.options import MAX_COLUMNS, MAX_COMPONENTS
from unbraid.subsets.fitset import FitSet, Fitted, from_json

LONGEST_ARRAY = 5000  # A spline takes memory by the square of its knots.
MOST_ATOMS = 5000  # A prediction takes memory by their number.


def vetted(document: Any) -> Fitted:
    """The fit or set of fits in this JSON value."""
    for where, part in _parts(document):
        if isinstance(part, list) and len(part) > LONGEST_ARRAY:
            raise _too_large(f"{where} has more than {LONGEST_ARRAY:,} values")
    try:
        with np.errstate(all="ignore"):
            fit = from_json(to_json(document))
            for each in fit.values() if isinstance(fit, FitSet) else [fit]:
                _check_numbers(each)
                _try_out(each)
    except (UnbraidError, MemoryError):
        raise
    except Exception:  # Arrays that disagree can fail anywhere in numpy or scipy.
        raise _not_a_fit("its arrays do not agree, so a trial prediction failed") from None
    return fit


def _parts(value: Any, where: str = "") -> Iterator[tuple[str, Any]]:
    """The value and everything in it, each with the path of its field."""
    yield where, value
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _parts(part, f"{where}.{name:.40}".lstrip("."))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _parts(part, where)


def _check_numbers(fit: Fit) -> None:
    for where, part in _parts(fit.model_dump()):
        if isinstance(part, float) and not np.isfinite(part):
            raise _not_a_fit(f"{where} is not finite")
    count, model = fit.n_components, fit.parameters
    if not 1 <= count <= MAX_COMPONENTS:
        raise _not_a_fit(f"n_components is not from 1 to {MAX_COMPONENTS}")
    if isinstance(fit, ColumnsFit):
        _check_columns(fit)
        noises = [other.shape for other in fit.parameters.family.unrelated]
    else:
        noises = list(fit.parameters.noises)
        functions = fit.parameters.curves, fit.parameters.log_weights, fit.parameters.log_spread
        for own in filter(None, functions):
            if own.coefficients.shape[1] != sum(term.size for term in own.terms):
                raise _not_a_fit("its coefficients and their terms do not agree")
    for where, weights in (("weights", fit.weights), ("parameters.weights", model.weights)):
        if len(weights) != count or weights.min() < 0 or not np.isclose(weights.sum(), 1):
            raise _not_a_fit(f"{where} are not {count} shares that sum to 1")
    if len(fit.names) != count or not (isinstance(fit, ColumnsFit) or len(noises) in (1, count)):
        raise _not_a_fit(f"its names or noises are not those of {count} components")
    # A noise has at least as many atoms as bells; this keeps their count from being made.
    if any(noise.n_bells > MOST_ATOMS or len(noise.owners) > MOST_ATOMS for noise in noises):
        raise _too_large(f"a density has more than {MOST_ATOMS:,} atoms")


def _check_columns(fit: ColumnsFit) -> None:
    model = fit.parameters
    if max(len(fit.columns), len(model.family.columns) + len(model.family.unrelated)) > MAX_COLUMNS:
        raise _too_large(f"it has more than {MAX_COLUMNS} columns")
    if model.count != fit.n_components:
        raise _not_a_fit(f"its atoms are not those of {fit.n_components} components")


def _try_out(fit: Fit) -> None:
    """Ask for all that a prediction can, at a few places within the fit's own data."""
    count = fit.n_components
    y = np.ones(3) if fit.settings.family != "continuous" else None
    if isinstance(fit, RegressionFit):
        x = fit.grid[[0, len(fit.grid) // 2, -1]]
        answers = [fit.predict(x), fit.quantile(x, 0.5), fit.in_range(x)]
        if fit.standard_errors is not None:
            answers += fit.band(x, simultaneous=fit.bootstrap_maxima is not None)
        posterior = fit.posterior(x, answers[1][:, 0] if y is None else y)
    elif isinstance(fit, AdditiveFit):
        table = {e.term: np.resize(e.levels or e.grid, 3) for e in fit.effects}  # type: ignore[arg-type]
        answers = [fit.predict(table), fit.quantile(table, 0.5), *fit.band(table)]
        posterior = fit.posterior(table, answers[1][:, 0] if y is None else y)
    elif isinstance(fit, ColumnsFit):
        answers, posterior = [], fit.posterior(fit.means[[0, 0, -1]])
    else:
        answers = [np.tile(fit.quantile(0.5), (3, 1))]
        posterior = fit.posterior(answers[0][:, 0] if y is None else y)
    answers.append(posterior.probabilities)
    if any(answer.shape != (3, count) for answer in answers):
        raise _not_a_fit(f"its arrays are not those of {count} components")
    if any(np.isnan(answer).any() for answer in (*answers, posterior.log_density)):
        raise _not_a_fit("a trial prediction gave no numbers")


def _not_a_fit(reason: str) -> InputError:
    message = f"This is not a saved fit: {reason}."
    return InputError("not_a_fit", message, "Use the JSON that unbraid wrote, unchanged.")


def _too_large(reason: str) -> LimitError:
    message = f"This fit is larger than any that unbraid makes: {reason}."
    return LimitError("too_large", message, "Use the JSON that unbraid wrote, unchanged.")

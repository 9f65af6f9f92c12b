"""A fit with several covariates, in words: how its components differ, effect by effect."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unbraid.arrays import Array
from unbraid.display.wording import Notation, Table, is_counted, number, plain, some
from unbraid.results import AdditiveResult
from unbraid.results.additive import Effect
from unbraid.results.curves import CurvesResult

_NAME = 30
_FORMS = {"absent": "no effect", "line": "line", "curve": "curve", "levels": "categories"}


def typical(fit: AdditiveResult) -> dict[str, Any]:
    """Each covariate's first level, or the point of its grid that is nearest its median."""

    def of(effect: Effect) -> Any:
        if effect.grid is None:
            return points(effect)[0]
        errors = effect.standard_errors.sum(axis=1)  # An effect is exactly 0 at the median.
        return effect.grid[errors.argmin() if errors.any() else len(errors) // 2]

    return {effect.term: of(effect) for effect in fit.effects}


def points(effect: Effect) -> Any:
    return np.array(effect.levels, dtype=object) if effect.grid is None else effect.grid


def along(fit: AdditiveResult, term: str, values: Any) -> dict[str, Any]:
    """x in which one covariate takes these values, and the others are typical."""
    return {name: [value] * len(values) for name, value in typical(fit).items()} | {term: values}


def by_size(fit: AdditiveResult) -> list[Effect]:
    """The largest first."""
    return sorted(fit.effects, key=lambda effect: -np.ptp(effect.values, axis=0) @ fit.weights)


def form(fit: AdditiveResult, effect: Effect) -> str:
    if effect.form == "absent" or fit.n_components == 1:
        return _FORMS[effect.form]
    return f"{_FORMS[effect.form]}, {'shared' if effect.shared else 'own'}"


def component_table(fit: AdditiveResult) -> Table:
    heights = fit.predict({name: [value] for name, value in typical(fit).items()})[0]
    sds, y = [noise.sd for noise in fit.noises], Notation.of(heights)
    scales = np.multiply(sds, fit.settings.scale == "linear")
    table = {"typical height": [y.span(h, scale=s) for h, s in zip(heights, scales, strict=True)]}
    return table if is_counted(fit) else table | {"noise sd": list(map(number, sds))}


def effect_findings(fit: AdditiveResult) -> Iterator[str]:
    effects = by_size(fit)
    present = [effect for effect in effects if effect.form != "absent"]
    said = {
        "No effect on the height was found of {}.": [e for e in effects if e.form == "absent"],
        "The share of rows in each component changes with {}.": [
            e for e in effects if e.in_weights
        ],
    }
    if fit.n_components > 1:
        said = {
            "The components differ in the effect of {}.": [e for e in present if not e.shared],
            "The components share the effect of {}.": [e for e in present if e.shared],
        } | said
    for sentence, own in said.items():
        if own:
            yield sentence.format(some([plain(effect.term, _NAME) for effect in own]))
    yield "A typical height is near each number's median, and at each category's first level."


def effect_table(fit: AdditiveResult) -> dict[str, Table]:
    """By its title."""
    effects = by_size(fit)
    table = {
        "covariate": [plain(effect.term, _NAME) for effect in effects],
        "effect": [form(fit, effect) for effect in effects],
    }
    for k in range(fit.n_components):
        table[f"in {k}"] = [_change(effect, effect.values[:, k]) for effect in effects]
    return {f"Change across each covariate's range{_on_link(fit)}": table}


def coefficient_table(fit: CurvesResult) -> dict[str, Table]:
    """By its title. Nothing, if there are only intercepts."""
    if len(fit.coefficients) <= fit.n_components:
        return {}
    table: Table = {
        name: [] for name in ("term", "in", "estimate", "standard error", "95% interval")
    }
    for own in fit.coefficients:
        scale = 10 * own.standard_error
        cells = (
            plain(own.term, _NAME) + ("" if own.level is None else f" = {plain(own.level, _NAME)}"),
            "all" if own.component is None else str(own.component),
            number(own.estimate, scale=scale),
            number(own.standard_error, scale=scale),
            number(own.lower, own.upper, scale=scale),
        )
        for column, cell in zip(table.values(), cells, strict=True):
            column.append(cell)
    return {f"Coefficients{_on_link(fit)}": table}


def _change(effect: Effect, values: Array) -> str:
    if not values.any():
        return "–"
    size, steps = number(np.ptp(values)), np.diff(values)
    if effect.grid is not None and (steps >= 0).all():
        return f"rises {size}"
    return f"falls {size}" if effect.grid is not None and (steps <= 0).all() else f"spans {size}"


def _on_link(fit: CurvesResult) -> str:
    return "" if fit.settings.scale == "linear" else f", on the {fit.settings.scale} scale"

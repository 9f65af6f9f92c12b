"""Cells typed as <0.5 or >100: values that lie at or beyond a limit of measurement."""

from typing import Any, TypeVar

import numpy as np

from unbraid.arrays import SIGN, at_limit
from unbraid.errors import InputError
from unbraid.options import FitOptions

_Options = TypeVar("_Options", bound=FitOptions)


def censored_cells(y: Any) -> set[str]:
    """The distinct cells of a column that start with such a sign."""
    cells = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if cells.dtype.kind not in "OU":
        return set()
    texts = {cell for cell in cells.ravel().tolist() if isinstance(cell, str)}
    return {text.strip() for text in texts if SIGN.match(text)}


def with_typed_limits(options: _Options, y: Any) -> _Options:
    """`options`, with the limits that y's cells state."""
    typed: dict[bool, dict[float, str]] = {True: {}, False: {}}
    for cell in sorted(censored_cells(y)):
        try:
            typed[cell[0] in "<≤"][at_limit(cell)] = cell
        except ValueError:
            return options  # Reading the column refuses this cell, and names its row.
    if not any(typed.values()):
        return options
    lower, upper = options.limits or (None, None)
    limits = _limit(typed[True], lower, is_lower=True), _limit(typed[False], upper, is_lower=False)
    if limits[0] is not None and limits[1] is not None and limits[0] >= limits[1]:
        message = f"y has a lower limit, {limits[0]:g}, that is not below its upper, {limits[1]:g}."
        raise InputError("several_limits", message, "Correct the cells with < or >.", field="y")
    return options.model_copy(update={"limits": limits})


def _limit(typed: dict[float, str], given: float | None, *, is_lower: bool) -> float | None:
    """On one side. The innermost limit is true of every censored cell, so it can stand for all."""
    if not typed:
        return given
    inmost = max if is_lower else min
    limit = inmost(typed)
    if given is None and len(typed) == 1:
        return limit
    if given is not None and inmost(given, limit) == given:
        return given
    side, beyond = ("lower", "below") if is_lower else ("upper", "above")
    cells = " and ".join(
        repr(cell[:40]) for cell in dict.fromkeys([typed[limit], *typed.values()][:3])
    )
    message = f"y holds {cells}, but a fit has only one {side} limit"
    message += "." if given is None else f", which limits sets to {given:g}."
    remedy = (
        f"Set the {side} of limits to {limit:g}, which takes every value at or {beyond} it as "
        "censored, or fit the rows of each limit apart."
    )
    raise InputError("several_limits", message, remedy, field="y")

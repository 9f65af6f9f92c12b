"""A few inline rows of plain numbers, scored without Arrow, which would take most of the time."""

from contextlib import suppress
from typing import Any

import numpy as np

from unbraid.errors import InputError
from unbraid.fits import Fit, RegressionFit
from unbraid.requests import PredictRequest
from unbraid.subsets.fitset import FitSet, Fitted
from unbraid.subsets.rows import PROBLEM, template
from unbraid.tables.rows import added_columns

Columns = dict[str, list[Any]]

_MOST_ROWS = 100
_LARGEST = 2**53  # Up to here, a float holds every whole number.


def columns(fit: Fitted, request: PredictRequest) -> Columns | None:
    """What the general way gives, or None for rows that need it, as do all with a fault."""
    own: dict[str, Any] = request.sources
    if not isinstance(fit, FitSet):
        return _scored(fit, own, request)
    by = own.pop("by", None)
    if type(by) is not list or len(set(map(repr, by))) != 1 or type(by[0]) not in (str, int):
        return None
    if not (found := fit.get(str(by[0]))) or not (scored := _scored(found, own, request)):
        return None
    if len(by) != len(next(iter(own.values()))):
        return None
    names, blanks = scored, [None] * len(by)
    if (widest := template(fit)).names != found.names:  # It has more columns.
        names = _scored(widest, own, request) or scored
    return own | {"by": by} | {name: scored.get(name, blanks) for name in (*names, PROBLEM)}


def _scored(fit: Fit, own: Columns, request: PredictRequest) -> Columns | None:
    roles = ({"x"}, {"x", "y"}) if isinstance(fit, RegressionFit) else ({"y"},)
    needs_sizes = fit.exposure_name or fit.trials_name
    if own.keys() in roles and not needs_sizes and all(map(_is_plain, own.values())):
        arrays = {role: np.array(values, dtype=float) for role, values in own.items()}
        if len(set(map(len, own.values()))) == 1:
            with suppress(InputError):
                added = added_columns(fit, arrays, request)
                return own | {name: column.to_list() for name, column in added.items()}
    return None


def _is_plain(values: Any) -> bool:
    return (
        type(values) is list
        and 0 < len(values) <= _MOST_ROWS
        and all(type(value) in (float, int) and abs(value) < _LARGEST for value in values)
    )

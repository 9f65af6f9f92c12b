"""A few inline rows of plain values, scored without Arrow, which would take most of the time."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.fits import Fit
from unbraid.requests import PredictRequest
from unbraid.rows.added import added_columns
from unbraid.subsets.fitset import FitSet, Fitted
from unbraid.subsets.rows import PROBLEM, template

Columns = dict[str, list[Any]]

_MOST_ROWS = 100
_LARGEST = 2**53  # Up to here, a float holds every whole number.
_DAY = r"(19|20)\d\d-\d\d-\d\d"
_DATES = re.compile(_DAY), re.compile(rf"{_DAY}T(?!00:00:00)\d\d:\d\d:\d\d")  # As a reply has them.


def columns(fit: Fitted, request: PredictRequest) -> Columns | None:
    """What the general way gives, or None for rows that need it, as do all with a fault."""
    with suppress(ValueError):
        return _of_set(fit, request) if isinstance(fit, FitSet) else _of_fit(fit, request)
    return None


def _of_set(fits: FitSet, request: PredictRequest) -> Columns:
    by = request.by
    _require(type(by) is list and len(set(map(repr, by))) == 1 and type(by[0]) in (str, int))
    assert by is not None
    _require(str(by[0]) in fits)
    fit, request = fits[str(by[0])], request.model_copy(update={"by": None})
    own, added = _scored(fit, request)
    _require(len(by) == len(next(iter(own.values()))) and not own.keys() & {"by", PROBLEM})
    widest, blanks = template(fits), [None] * len(by)
    names = added if widest.names == fit.names else _scored(widest, request)[1]
    return own | {"by": list(by)} | {name: added.get(name, blanks) for name in (*names, PROBLEM)}


def _of_fit(fit: Fit, request: PredictRequest) -> Columns:
    own, added = _scored(fit, request)
    return own | added


def _scored(fit: Fit, request: PredictRequest) -> tuple[Columns, Columns]:
    """The request's own columns, and those that the fit adds."""
    given: dict[str, Any] = request.sources
    names = fit.fitted_names
    roles = {*names, *fit.size_names}
    _require(given.keys() == roles or given.keys() == {"x"} <= roles)
    _require(not fit.category_names)
    own: Columns = {}
    arrays: dict[str, Any] = {}
    for role, data in given.items():
        named = data if isinstance(data, dict) else {role: data}
        _require(not own.keys() & named.keys())
        own |= named
        if len(wanted := names.get(role, [role])) == len(named) == 1:
            arrays[role] = _array(*named.values())
        else:
            _require(named.keys() == set(wanted))
            arrays[role] = {name: _array(values) for name, values in named.items()}
    _require(len(set(map(len, own.values()))) == 1)
    added = added_columns(fit, arrays, request)
    _require(all(name.isidentifier() and name not in added for name in own))
    return own, {name: column.to_list() for name, column in added.items()}


def _array(values: Any) -> NDArray[Any]:
    _require(type(values) is list and 0 < len(values) <= _MOST_ROWS)
    if all(type(value) in (float, int) and abs(value) < _LARGEST for value in values):
        return np.array(values, float)
    _require(any(all(form.fullmatch(str(value)) for value in values) for form in _DATES))
    return np.array(values, "datetime64[us]")


def _require(is_plain: bool) -> None:
    if not is_plain:
        raise ValueError("These rows need the general way.")

"""A caller's data frame, with what a fit makes of each row."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import pyarrow as pa

from unbraid.frames import Frame, Names, column_labels, columns_of, names_among
from unbraid.results import AnyResult
from unbraid.roles import ROLES
from unbraid.rows.added import RowOptions, added_columns, beside


def scored(fit: Any, frame: Frame, called: Names, arguments: dict[str, Any]) -> Frame:
    """`called` holds the names that the fit was called with."""
    given = {role: arguments.pop(role) for role in ROLES if role in arguments}
    options = RowOptions.parse(**arguments)
    names = _fitted_names(fit, frame, called, given) | names_among(given, frame)
    with columns_of(frame, names) as found:
        columns = {role: own for role, own in (given | found).items() if own is not None}
        if "y" in columns:
            columns["y"] = fit.read_y(columns["y"])
        added = added_columns(fit, columns, options)
    return _with_columns(frame, pa.table({name: own.to_arrow() for name, own in added.items()}))


def _fitted_names(
    fit: AnyResult, frame: Frame, called: Names, given: Mapping[str, Any]
) -> dict[str, list[str]]:
    """Of the roles that are not `given`. Curves need no y, and no fit needs labels or groups."""
    present = column_labels(frame)
    names = fit.fitted_names
    if "x" in names and given.get("y", present.get(fit.y_name)) is None:
        del names["y"]
    else:
        names |= {role: [name] for role, name in fit.size_names.items()}
        known = (role for role in ("group", "label", "sample_weight") if role in called)
        names |= {role: called[role] for role in known if called[role][0] in present}
    return {role: own for role, own in names.items() if role not in given}


def _with_columns(frame: Frame, added: pa.Table) -> Frame:
    own = nw.from_native(pa.table(frame) if isinstance(frame, Mapping) else frame, eager_only=True)
    own = own.rename(dict(zip(own.columns, beside(own.columns, added.column_names), strict=True)))
    further = nw.from_arrow(added, backend=own.implementation)
    return own.with_columns(*further.iter_columns()).to_native()

"""The columns that a request names, as the arguments of a fit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from unbraid.errors import InputError
from unbraid.tables.selection import as_array, as_covariate, find_column

Names = dict[str, str | list[str]]  # By role. A list has at least two.


def each(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def one_or_several(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def find_columns(
    wanted: Sequence[str] | str, available: Sequence[str], role: str
) -> str | list[str]:
    """As `available` spells them."""
    found = [find_column(name, available, role) for name in each(wanted)]
    if repeated := [name for name in found if found.count(name) > 1]:
        message = f"{role} names the column {repeated[0]!r} twice."
        raise InputError(
            "duplicate_column", message, "Give it once.", field=role, column=repeated[0]
        )
    return one_or_several(found)


def coded(table: pa.Table, names: Sequence[str]) -> list[str]:
    """Those of these columns that the file itself stores as categories, as Parquet can."""
    return [name for name in names if pa.types.is_dictionary(table.field(name).type)]


@contextmanager
def arguments(
    table: pa.Table,
    names: Names,
    categorical: Collection[str],
    keys: Mapping[str, list[str]] | None = None,
) -> Iterator[dict[str, Any]]:
    """The array of each role; for x, and for several y, a dict of them by name, or by the
    role's `keys`.

    An `InputError` about a role leaves with its column's name.
    """

    def converted(role: str, own: str | list[str]) -> Any:
        if role == "x":
            arrays = [as_covariate(table, name, name in categorical) for name in each(own)]
        elif isinstance(own, str):
            return as_array(table, own, role)
        else:
            arrays = [as_array(table, name, role) for name in own]
        return dict(zip((keys or {}).get(role) or each(own), arrays, strict=True))

    try:
        yield {role: converted(role, own) for role, own in names.items()}
    except InputError as error:
        if error.column is None and error.field:
            _name_column(error, error.field, names)
        if (error.code, error.field) == ("not_numeric", "x") and "categorical" not in error.remedy:
            error.remedy += " If the column holds categories, list it in categorical."
        raise


def _name_column(error: InputError, field: str, names: Mapping[str, str | list[str]]) -> None:
    """Among several covariates, the core gives a covariate's name as the field at fault."""
    if isinstance(own := names.get(field), str):
        error.column = own
    elif field in each(names.get("x", [])):
        error.field, error.column = "x", field
    if error.column not in (None, error.field) and error.message.startswith(f"{field} "):
        error.message = f"Column {error.column!r}{error.message.removeprefix(field)}"

"""Which rows each subset has, and those rows of whatever callers pass as columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from unbraid.arrays import Column, Indices, read_categories
from unbraid.errors import InputError, LimitError

MAX_SUBSETS = 5000


def split(by: Column) -> dict[str, Indices]:
    """The rows of each value, by its name, in sorted order. A blank row is in no subset."""
    codes, names = read_categories(by, "by")
    order = np.argsort(codes, kind="stable")
    _, *parts = np.split(order, codes[order].searchsorted(np.arange(len(names))))
    return dict(zip(names, parts, strict=True))


def split_to_fit(by: Column) -> dict[str, Indices]:
    subsets = split(by)
    if not subsets:
        remedy = "Choose a column that says which subset each row is in."
        raise InputError("empty_column", "by is blank in every row.", remedy, field="by")
    if len(subsets) > MAX_SUBSETS:
        message = f"by has {len(subsets):,} values; one request fits at most {MAX_SUBSETS:,}."
        remedy = "Check that it is the right column, or fit the rows in parts."
        raise LimitError("too_many_subsets", message, remedy, field="by")
    return subsets


def sliceable(columns: Column, length: int, field: str) -> Any:
    """One column or several, in a form that `take` handles, if they have `length` rows."""
    if isinstance(columns, Mapping):
        return {name: sliceable(column, length, field) for name, column in columns.items()}
    if not hasattr(columns, "shape") and not hasattr(columns, "take"):
        is_numbers = isinstance(columns, list) and set(map(type, columns)) == {float}
        columns = np.atleast_1d(np.array(columns, dtype=float if is_numbers else object))
    if (found := len(columns) if getattr(columns, "ndim", 1) else 1) != length:
        message = f"{field} has {found:,} values but by has {length:,}."
        raise InputError("unequal_lengths", message, "Give one value per row.", field=field)
    return columns


def take(columns: Any, rows: Indices) -> Any:
    if isinstance(columns, Mapping):
        return {name: take(column, rows) for name, column in columns.items()}
    if isinstance(columns, np.ndarray) or not hasattr(columns, "take"):  # Or polars.
        return columns[rows]
    return columns.take(rows)  # pandas or Arrow.


@contextmanager
def among(rows: Indices) -> Iterator[None]:
    """An `InputError` about one of these rows leaves with its number among all the rows."""
    try:
        yield
    except InputError as error:
        if error.row:
            own, error.row = error.row, int(rows[error.row - 1]) + 1
            error.message = error.message.replace(f"row {own}", f"row {error.row}")
        raise

"""Arrays and data frames as Parquet, read exactly as a local fit would read them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unbraid import arrays
from unbraid.arrays import Column
from unbraid.censoring import censored_cells
from unbraid.errors import InputError
from unbraid.tables.columns import Reading
from unbraid.tables.options import CATEGORIES
from unbraid.tables.selection import as_array, find_column

Frame = Any  # A pandas, polars or Arrow table, or a dict of columns.


def pack_frame(frame: Frame) -> bytes:
    """All of a frame's columns."""
    try:
        table = pa.table(frame)
        return _parquet(pa.table(list(map(_writable, table.columns)), table.column_names))
    except (pa.ArrowException, TypeError, ValueError) as error:
        message = f"The data cannot be made into a table: {error}."
        raise InputError("not_a_table", message, "Give each column one type.") from None


def pack_roles(roles: dict[str, Column], frame: Frame) -> tuple[bytes, dict[str, str]]:
    """Only the columns that a fit uses, and the name that each role's column is given."""
    labels = {} if frame is None else _labels(frame)
    names, columns = {}, {}
    for role, given in roles.items():
        if isinstance(given, str):
            names[role] = find_column(given, list(labels), role)
            columns[role] = _as_arrow(_column(frame, labels[names[role]], role), role)
        else:
            names[role], columns[role] = _own_name(given, role), _as_arrow(given, role)
    arrays.require_same_length(**columns)
    if len(set(names.values())) < len(names):
        names = {role: role for role in names}
    return _parquet(pa.table(list(columns.values()), list(names.values()))), names


def _writable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Parquet cannot take the kind of text in which polars keeps its categories."""
    if pa.types.is_dictionary(cells.type) and cells.type.value_type == pa.string_view():
        return cells.cast(pa.dictionary(pa.int32(), pa.string()))
    return cells


def _labels(frame: Frame) -> dict[str, Any]:
    if not isinstance(frame, Mapping) and not hasattr(frame, "columns"):
        message = f"data cannot be a {type(frame).__name__}."
        raise InputError("not_a_table", message, "Give a path or a data frame.", field="data")
    labels: Any = (
        frame.column_names if isinstance(frame, pa.Table) else getattr(frame, "columns", frame)
    )
    return {str(label): label for label in labels}


def _column(frame: Frame, label: Any, role: str) -> Column:
    """A table that unbraid read says how its cells are converted."""
    was_read = isinstance(frame, pa.Table) and Reading.of(frame.field(label)) != Reading()
    return as_array(frame, label, role) if was_read else frame[label]


def _own_name(column: Column, default: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name.strip() else default


def _as_arrow(column: Column, role: str) -> pa.Array:
    if role in CATEGORIES:  # As a dictionary, the names reach the fit exactly as they are.
        codes, names = arrays.read_categories(column, role)
        indices = pa.array(codes.astype(np.int32), mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, pa.array(names, pa.string()))
    values, is_time = arrays.read_column(column, role)
    if censored_cells(column):  # The server reads the signs again.
        return pa.array(
            np.ravel(np.asarray(column, dtype=object)).astype(str), mask=np.isnan(values)
        )
    return pa.array(arrays.to_dates(values) if is_time else values)


def _parquet(table: pa.Table) -> bytes:
    texts = [field.name for field in table.schema if not pa.types.is_primitive(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="none", use_dictionary=texts, write_statistics=False)
    return bytes(sink.getvalue().to_pybytes())

"""Arrays and data frames as Parquet, read exactly as a local fit would read them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unbraid import arrays
from unbraid.arrays import Column
from unbraid.censoring import censored_cells
from unbraid.errors import InputError
from unbraid.frames import Frame, column_labels
from unbraid.roles import (
    CATEGORIES,
    SEVERAL,
    Names,
    are_names,
    each,
    find_column,
    find_columns,
    one_or_several,
)
from unbraid.tables.columns import Reading
from unbraid.tables.selection import as_array, as_covariate


def pack_frame(frame: Frame) -> bytes:
    """All of a frame's columns."""
    try:
        table = pa.table(frame)
        return _parquet(pa.table(list(map(_writable, table.columns)), table.column_names))
    except (pa.ArrowException, TypeError, ValueError) as error:
        message = f"The data cannot be made into a table: {error}."
        raise InputError("not_a_table", message, "Give each column one type.") from None


def pack_roles(
    roles: dict[str, Column], frame: Frame, categorical: Collection[str] = ()
) -> tuple[bytes, Names]:
    """Only the columns that a fit uses, and the names that each role's columns are given."""
    names, columns = Names(), dict[str, pa.Array]()
    for role, given in roles.items():  # x comes first, so covariates keep their names.
        own = []
        for name, column in _named(role, given, frame, categorical).items():
            is_category = role == "x" and (name in categorical or arrays.is_category(column, role))
            cells = (
                _as_names(column, role)
                if is_category or role in CATEGORIES
                else _as_values(column, role)
            )
            while name in columns:
                name = role if role not in columns else f"{name} ({role})"
            columns[name] = cells
            own.append(name)
        names[role] = one_or_several(own)
    arrays.require_same_length(**columns)
    return _parquet(pa.table(columns)), names


def _named(
    role: str, given: Column, frame: Frame, categorical: Collection[str]
) -> dict[str, Column]:
    if frame is not None and are_names(given, role):
        labels = column_labels(frame)
        names = each(find_columns(given, list(labels), role))
        categories = [
            find_column(name, names, "categorical") for name in categorical if role == "x"
        ]
        return {name: _column(frame, labels[name], role, name in categories) for name in names}
    if role in SEVERAL:
        return arrays.named_columns(given, role)
    return {_own_name(given, role): given}


def _writable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Parquet cannot take the kind of text in which polars keeps its categories."""
    if pa.types.is_dictionary(cells.type) and cells.type.value_type == pa.string_view():
        return cells.cast(pa.dictionary(pa.int32(), pa.string()))
    return cells


def _column(frame: Frame, label: Any, role: str, is_category: bool) -> Column:
    """A table that unbraid read says how its cells are converted."""
    if not isinstance(frame, pa.Table) or Reading.of(frame.field(label)) == Reading():
        return frame[label]
    return as_covariate(frame, label, is_category) if role == "x" else as_array(frame, label, role)


def _own_name(column: Column, default: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name.strip() else default


def _as_names(column: Column, role: str) -> pa.Array:
    """As a dictionary, the names reach the fit exactly as they are."""
    codes, names = arrays.read_categories(column, role)
    indices = pa.array(codes.astype(np.int32), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(names, pa.string()))


def _as_values(column: Column, role: str) -> pa.Array:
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

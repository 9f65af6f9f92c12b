"""JSON and JSON Lines: records, columns, rows of values, or one of those inside a wrapper."""

import json
import re
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic_core import from_json

from unbraid.errors import InputError, LimitError, listed
from unbraid.tables.cells import Content, Grid, from_values
from unbraid.tables.options import Limits

_BLOCK = 1 << 22
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1
_BYTES_PER_VALUE = 32  # What a parsed value takes in memory, roughly.
_FLAT_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}


def is_json(data: Content) -> bool:
    opening = rb'\s*(//.*\s*)?(\{\s*["}]|\[\s*([\[{"\]]|(-?\d[\d.eE+-]*|null|NaN)\s*[],]))'
    return bool(re.match(opening, data[:4096]))


def read_json(data: bytes, limits: Limits) -> Grid:
    if comment := re.match(rb"\s*//.*", data):
        data = data[comment.end() :]
    values = _count_values(data, limits.max_depth)
    if (table := _read_flat_records(data, limits)) is not None:
        return Grid(table, "json")
    limits.check_bytes(_BYTES_PER_VALUE * values)
    left_out: list[str] = []
    try:
        columns = _columns(_parse(data), limits, left_out)
        limits.check_shape(max(map(len, columns.values()), default=0), len(columns))
        if len(set(map(len, columns.values()))) > 1:
            message = "The lists in the JSON have different lengths."
            raise InputError("unequal_lengths", message, "Give one value per row, or null.")
        table = pa.table({name: from_values(cells) for name, cells in columns.items()})
        note = f"These parts of the JSON lie outside its table: {listed(left_out)}."
        return Grid(table, "json", [note] if left_out else [])
    except InputError:
        raise
    except ValueError as error:
        message = f"The file is not valid JSON: {error}."
        raise InputError("malformed_file", message, "Correct it, or export it again.") from None


def _count_values(data: bytes, max_depth: int) -> int:
    """Count the values without parsing them, and refuse nesting past `max_depth`."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    count, depth, quoted = 0, 0, False
    for start in range(0, len(data), _BLOCK):
        structure = data[start : start + _BLOCK].translate(None, _NOT_STRUCTURE)
        marks = np.frombuffer(structure or b" ", np.uint8)
        in_text = np.logical_xor.accumulate(marks == ord('"')) ^ quoted
        marks = marks[~in_text & (marks != ord('"'))]
        depths = depth + np.cumsum(_STEP[marks], dtype=np.int32)
        if depths.max(initial=0) > max_depth:
            message = f"The JSON is nested more than {max_depth} deep."
            raise LimitError("too_deep", message, "Give a list of flat records.")
        count, depth, quoted = count + len(marks), depth + int(_STEP[marks].sum()), in_text[-1]
    return count


def _read_flat_records(data: bytes, limits: Limits) -> pa.Table | None:
    """Arrow's quick reading of records that all have the first one's keys and types."""
    first = re.match(rb"\s*(\[?)\s*(\{[^][{}]*\})", data[: 1 << 16])
    if not first:
        return None
    if first[1]:  # Make lines of the list. Within a string the break is an error, so none is bent.
        data = data.strip()
        if not data.endswith(b"]"):
            return None
        data = data[1:-1].replace(b"},", b"}\n")
    try:
        schema = _schema(from_json(first[2]), data[: 1 << 16])
        batches = pyarrow.json.open_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False),
            pyarrow.json.ParseOptions(
                explicit_schema=schema,
                newlines_in_values=b"\n" in first[2],
                unexpected_field_behavior="error",
            ),
        )
        table = limits.collect(batches, schema)
        table.validate(full=True)
    except LimitError:
        raise
    except ValueError:
        return None
    floats = [cells for cells in table.columns if cells.type == pa.float64()]
    is_exact = all((pc.max(pc.abs(cells)).as_py() or 0) < 2**53 for cells in floats)  # No long ids.
    return table if is_exact else None


def _schema(record: dict[str, Any], head: bytes) -> pa.Schema:
    """The record's own types, but float where null or where a fraction follows within `head`."""
    kinds = {key: _FLAT_TYPES.get(type(value), pa.float64()) for key, value in record.items()}
    for key, kind in kinds.items():
        fraction = re.escape(json.dumps(key).encode()) + rb"\s*:\s*-?\d+[.eE]"
        if kind == pa.int64() and re.search(fraction, head):
            kinds[key] = pa.float64()
    return pa.schema(kinds)


def _parse(data: bytes) -> Any:
    """One document; or, if the first line is one and more follows, a list of the lines."""
    first, _, rest = data.strip().partition(b"\n")
    try:
        head = from_json(first)
    except ValueError:
        return from_json(data)
    values = []
    for above, line in enumerate(data.splitlines() if rest else ()):
        try:
            values += [from_json(line)] if line.strip() else []
        except ValueError:
            from_json(
                b"\n" * above + line
            )  # Fails again, and names the line as the file counts it.
    return values or head


def _columns(document: Any, limits: Limits, left_out: list[str]) -> dict[str, list[Any]]:
    """Adds to `left_out` the keys of a wrapping object that are no part of the table."""

    def only(*keys: str) -> Any:
        left_out.extend(key for key in document if key not in keys)
        return document[keys[0]]

    if isinstance(document, list):
        return _from_rows(document, limits)
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict | list)]
    if "columns" in lists and "data" in tables and isinstance(lists["data"][0], list):
        rows = [list(map(str, lists["columns"])), *only("data", "columns", "index")]
        return _index(lists.get("index", [])) | _from_rows(rows, limits)
    if len(tables) > 1:
        message = f"The JSON holds several tables: {listed(tables)}."
        raise InputError("malformed_file", message, "Save the one to fit by itself.")
    if tables:
        return _from_rows(only(*tables), limits)
    if lists:
        only(*lists)
        return lists
    parts = {key: value for key, value in document.items() if isinstance(value, dict)}
    inner = [key for key, part in parts.items() if list in map(type, part.values())]
    if inner or len(parts) < len(document):
        return _columns(only(*inner) if len(inner) == 1 else [document], limits, left_out)
    # Objects in an object, as pandas writes them: the longer side counts the rows.
    keys = list(dict.fromkeys(chain.from_iterable(parts.values())))
    if len(keys) < len(parts):
        return _index(list(parts)) | _from_rows(list(parts.values()), limits)
    limits.check_shape(len(keys), len(parts))
    return _index(keys) | {name: [part.get(key) for key in keys] for name, part in parts.items()}


def _index(keys: list[Any]) -> dict[str, list[Any]]:
    """The rows' keys as a column, unless they are only the rows' positions."""
    return {} if all(str(key) == str(n) for n, key in enumerate(keys)) else {"index": keys}


def _from_rows(rows: list[Any], limits: Limits) -> dict[str, list[Any]]:
    kinds = set(map(type, rows)) - {type(None)}
    if kinds == {dict}:
        rows = [_flat(row or {}) for row in rows]
        names = dict.fromkeys(chain.from_iterable(rows))
        limits.check_shape(len(rows), len(names))
        return {name: [row.get(name) for row in rows] for name in names}
    if kinds != {list} or None in rows:
        return {"column1": rows}
    limits.check_shape(len(rows) - 1, max(map(len, rows)))
    columns = list(map(list, zip_longest(*rows)))
    if all(isinstance(column[0], str) for column in columns) and len(set(rows[0])) == len(columns):
        return {column[0]: column[1:] for column in columns}
    return {f"column{n}": column for n, column in enumerate(columns, 1)}


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        inner = _flat(value) if isinstance(value, dict) else {"": value}
        for part, cell in inner.items():
            name = f"{key}.{part}" if part else key
            flat[f"{name} (nested)" if part and name in record else name] = cell
    return flat

"""How each column's cells become values. A table carries this in its metadata."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError
from unbraid.tables.cells import Cells, filled, null_where
from unbraid.tables.dates import TIMESTAMP, read_dates
from unbraid.tables.numbers import read_numbers
from unbraid.tables.options import DateOrder, Kind


@dataclass(frozen=True)
class Reading:
    """What was settled from a whole column, so that any part of it converts as the whole does.

    The defaults suit a column that has a type of its own.
    """

    kind: Kind = "text"
    decimal: str | None = None
    symbol: str = ""  # The currency, % or unit beside its numbers.
    date_order: DateOrder | None = None
    first_year: int | None = None
    blanks: tuple[str, ...] = ()  # What stands for a missing value among text.
    missing: int = 0
    is_whole: bool = False
    is_code: bool = False  # As numbers, the cells would no longer name the same things.
    is_censored: bool = False  # Some cells are like <0.5, which no number can stand for.
    is_literal: bool = False  # JSON can hold the values in place of the cells.
    has_accents: bool = False
    note: str | None = None

    @classmethod
    def of(cls, field: pa.Field) -> Self:
        return cls(**_stored(field, b"reading") or {})

    def attach(self, field: pa.Field, fault: InputError | None = None) -> pa.Field:
        changed = {name: value for name, value in vars(self).items() if value}
        faults = {"fault": json.dumps(vars(fault))} if fault else {}
        return field.with_metadata({"reading": json.dumps(changed), **faults})


def fault(field: pa.Field) -> InputError | None:
    """Why this column, meant as numbers or dates, cannot be converted."""
    stored = _stored(field, b"fault")
    return InputError(**stored) if stored else None


def about(table: pa.Table, names: Iterable[str] | None = None) -> dict[str, Any]:
    """The `notes` on the file and on these columns, or all; and a workbook's `sheet`, `sheets`."""
    facts: dict[str, Any] = _stored(table.schema, b"file") or {}
    fields = table.schema if names is None else map(table.field, dict.fromkeys(names))
    own = filter(None, (Reading.of(field).note for field in fields))
    return facts | {"notes": [*facts.get("notes", ()), *own]}


def kind_of(field: pa.Field) -> Kind:
    if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
        return "number"
    if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type):
        return "date"
    if pa.types.is_boolean(field.type):
        return "boolean"
    return "text" if fault(field) else Reading.of(field).kind


def to_values(field: pa.Field, cells: Cells) -> Cells:
    """Numbers, timestamps in UTC, booleans or names, with null for each missing value."""
    kind, reading = kind_of(field), Reading.of(field)
    if cells.type != pa.string():
        widest = pa.float64() if pa.types.is_floating(cells.type) else cells.type
        return cells.cast(TIMESTAMP if kind == "date" else widest, safe=False)
    if kind == "number":
        numbers = read_numbers(cells, reading.decimal or ".", reading.symbol)
        return numbers.cast(pa.int64() if reading.is_whole else pa.float64(), safe=False)
    if kind == "date":
        return read_dates(cells, reading.date_order, reading.first_year).moments
    return filled(cells).cast(pa.bool_()) if kind == "boolean" else to_names(cells, reading)


def to_names(cells: Cells, reading: Reading) -> Cells:
    """Text that can be compared: trimmed, with one form for each accent, and null if missing."""
    if reading.kind != "text":
        return filled(cells)
    cells = pc.utf8_trim_whitespace(cells)
    cells = null_where(cells, pc.is_in(cells, pa.array(["", *reading.blanks])))
    return pc.utf8_normalize(cells, "NFC") if reading.has_accents else cells


def typed(field: pa.Field, cells: Cells) -> Cells:
    """The values, unless the column holds codes or censored cells, which stay text."""
    reading = Reading.of(field)
    return filled(cells) if reading.is_code or reading.is_censored else to_values(field, cells)


def _stored(holder: pa.Field | pa.Schema, key: bytes) -> Any:
    return json.loads((holder.metadata or {}).get(key, "null"))

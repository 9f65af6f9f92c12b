"""Give each column its type: numbers, dates, booleans or text."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Flag, auto
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError
from unbraid.tables.cells import (
    BLANKS,
    PLACEHOLDERS,
    Ambiguous,
    Cells,
    Unreadable,
    cast_to_first,
    from_values,
    without,
)
from unbraid.tables.dates import TIMESTAMP, is_date, read_dates
from unbraid.tables.numbers import Numerals, is_number, numerals
from unbraid.tables.options import ReadOptions

_PROBE = 30  # The cells that say whether a column is meant as numbers or dates.
_YEARS_1_TO_9999 = (-62_135_596_800_000_000, 253_402_300_799_999_999)


class Points(Flag):
    """What the points in a format's numbers say about its decimal mark."""

    USUAL = auto()  # 1.234 is a fraction, unless the file shows decimal commas.
    TELLING = auto()  # 0.5 in one column shows that 1,234 in another is whole.


def typed(
    table: pa.Table,
    options: ReadOptions,
    *,
    points: Points = Points.USUAL,
    marks: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> pa.Table:
    """Type the text columns. One that cannot be typed stays text and carries its `fault`.

    `marks` are the decimal marks that the file has shown in columns that are numbers already.
    """
    names = _distinct_names(table.column_names)
    cells = [_standard(column) for column in table.columns]
    columns = [_interpret(name, column, options) for name, column in zip(names, cells, strict=True)]
    proven = {column.proven_mark for column in columns if isinstance(column, Numerals)} - {None}
    proven.update(marks)
    if Points.TELLING not in points:
        proven.discard(".")
    fields, arrays = [], []
    for name, text, column in zip(names, cells, columns, strict=True):
        if isinstance(column, Numerals):
            try:
                column = column.read(_likely_mark(column, proven, points))
            except Ambiguous as doubt:
                column = _ambiguity(name, column.cells, doubt)
        metadata = None
        if isinstance(column, InputError):
            column, metadata = text, {"fault": json.dumps(vars(column))}
        arrays.append(column)
        fields.append(pa.field(name, column.type, metadata=metadata))
    notes = [*notes, *filter(None, map(_serial_dates_note, names, arrays))]
    return pa.table(arrays, schema=pa.schema(fields, {"notes": json.dumps(notes)}))


def typed_values(columns: Mapping[str, Sequence[Any]], options: ReadOptions) -> pa.Table:
    """A table from lists of JSON values."""
    return typed(pa.table({name: from_values(cells) for name, cells in columns.items()}), options)


def fault(field: pa.Field) -> InputError | None:
    """Why this column, meant as numbers or dates, stayed text."""
    stored = (field.metadata or {}).get(b"fault")
    return InputError(**json.loads(stored)) if stored else None


def notes(table: pa.Table) -> list[str]:
    """What the reader left out or chose, in words."""
    return list(json.loads((table.schema.metadata or {}).get(b"notes", "[]")))


def _distinct_names(names: list[str]) -> list[str]:
    """Repeated names are all numbered, so that asking for one never picks another silently."""
    names = [" ".join(name.split()) or f"column{n}" for n, name in enumerate(names, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]
    return names


def _standard(cells: Cells) -> Cells:
    """One Arrow type for each kind of column, with null for every missing value."""
    kind = cells.type
    if pa.types.is_string(kind):
        return without(pc.utf8_trim_whitespace(cells), BLANKS)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
        return pc.if_else(nan, None, cells) if pc.any(nan := pc.is_nan(cells)).as_py() else cells
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        cells = cells.cast(TIMESTAMP, safe=False)
        ends = pc.min_max(cells.cast(pa.int64())).as_py().values()
        low, high = _YEARS_1_TO_9999
        if not all(low <= (end or 0) <= high for end in ends):
            message = "The file holds a date outside the years 1 to 9999."
            raise InputError("unreadable_file", message, "Correct it, or leave it blank.")
    return cells


def _interpret(name: str, cells: Cells, options: ReadOptions) -> Cells | Numerals | InputError:
    if not pa.types.is_string(cells.type):
        return cells
    filled = cells.drop_null()
    if not len(filled):
        return cells.cast(pa.float64())
    probe = [filled[row].as_py() for row in range(0, len(filled), -(-len(filled) // _PROBE))]
    is_logical = all(cell.lower() in ("true", "false") for cell in probe)
    if is_logical and (truths := cast_to_first(cells, pa.bool_())) is not None:
        return truths
    probe = [cell for cell in probe if cell.lower() not in PLACEHOLDERS]
    numbers, dates = sum(map(is_number, probe)), sum(map(is_date, probe))
    if 2 * max(numbers, dates) < len(probe):
        is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
        return cells if is_ascii else pc.utf8_normalize(cells, "NFC")
    values = without(cells, PLACEHOLDERS, any_case=True)
    if values.null_count == len(values):
        return cells
    try:
        if numbers >= dates:
            return numerals(values, options.decimal)
        return read_dates(values, options.date_order)
    except Ambiguous as doubt:
        return _ambiguity(name, cells, doubt)
    except Unreadable as error:
        kind = "number" if numbers >= dates else "date"
        where, row = _locate(name, cells, error.cell)
        message = f"{where}, which is not a {kind} like the others."
        remedy = "Correct the value, or leave it blank to skip the row."
        return InputError("not_numeric", message, remedy, column=name, row=row)


def _serial_dates_note(name: str, cells: Cells) -> str | None:
    if "date" not in name.lower() or cells.type not in (pa.int64(), pa.float64()):
        return None
    if not all(10_000 < (end or 0) < 60_000 for end in pc.min_max(cells).as_py().values()):
        return None
    return f"Column {name!r} was read as numbers. If they are dates, save them formatted as dates."


def _likely_mark(column: Numerals, proven: set[str | None], points: Points) -> str | None:
    """The decimal mark of a column such as 1,234 or 1.234, going by the rest of the file."""
    if "." in (column.telling or "") and Points.USUAL in points:
        return None if proven == {","} else "."
    return next(iter(proven)) if len(proven) == 1 else None


def _ambiguity(name: str, cells: Cells, doubt: Ambiguous) -> InputError:
    where, row = _locate(name, cells, doubt.cell)
    message = f"{where}, which is ambiguous: {' or '.join(doubt.readings.values())}."
    choices = " or ".join(f"{key!r} for {value}" for key, value in doubt.readings.items())
    remedy = f"Read the file with the option {doubt.option} set to {choices}."
    return InputError("ambiguous_column", message, remedy, field=doubt.option, column=name, row=row)


def _locate(name: str, cells: Cells, cell: str) -> tuple[str, int]:
    row = pc.index(cells, cell).as_py() + 1
    return f"Column {name!r} holds {cell[:40]!r} in row {row}", row

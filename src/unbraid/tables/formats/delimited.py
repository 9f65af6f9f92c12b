"""CSV and its relatives. Arrow parses a regular file; the csv module takes what Arrow cannot."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.errors import InputError, LimitError
from unbraid.tables.cells import Content, Grid, Origin, null_where
from unbraid.tables.layout import HEAD_ROWS, Row, find_layout, is_remark, is_value, usual_width
from unbraid.tables.numbers import marks_of
from unbraid.tables.options import Limits, ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: in "1,5;2,5" the commas are decimal marks.
_DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_ORIGINS: dict[str, Origin] = {",": "commas", ";": "semicolons"}
_ONE_COLUMN = "\t"
_COMMENTS = "Lines that start with # were left out as comments."
_LONGEST_LINE = 1 << 20
_PIECE = 32 << 20  # Bytes that are parsed, on all cores, between checks of the limits.
_BATCH_ROWS = 500  # Few enough that the garbage collector leaves them alone.


def read_delimited(data: Content, options: ReadOptions, limits: Limits) -> Grid:
    head = _head(data)
    lines, notes = list(head), list[str]()
    delimiter = _DELIMITERS.get(options.delimiter or "")
    if lines and (hint := re.match(r'"?sep=([,;|\t])', lines[0], re.IGNORECASE)):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    delimiter = delimiter or _comma_or_not(lines, options.decimal, notes) or _find_delimiter(lines)
    is_padded = delimiter == " " or f'{delimiter} "' in "".join(lines)
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=is_padded)
    try:
        rows = list(split(lines))
        limits.check_shape(0, max(map(len, rows), default=0))
        if _is_prose(rows, "".join(lines), delimiter):
            raise InputError("not_a_table", "The file is prose, not a table.", "Give a table.")
        layout = find_layout(rows, options.header_row)
        schema = pa.schema([(str(n), pa.string()) for n in range(len(layout.names))])
        body = None
        if schema and len(rows) == len(lines) and not is_padded:
            start = len("".join(head[: layout.start]).encode())
            body = _read_regular(data, start, delimiter, schema, limits)
        if body is None:
            even = _evened(split(_lines(data), strict=True), layout.start, len(schema), notes)
            body = _read_irregular(even, schema, limits)
    except csv.Error as error:
        remedy = "Look for a quotation mark that is not closed."
        raise InputError("malformed_file", f"The file is not CSV: {error}.", remedy) from None
    grid = layout.grid(body, _ORIGINS.get(delimiter, "text"))
    return replace(grid, notes=grid.notes + notes)


def _lines(data: Content) -> Iterator[str]:
    text = io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline="")
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            message = f"A line of the file is longer than {_LONGEST_LINE:,} characters."
            raise LimitError("too_large", message, "Put each row on a line of its own.")
        yield line


def _head(data: Content) -> list[str]:
    lines, size = [], 0
    for line in islice(_lines(data), HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > _LONGEST_LINE:
            break
    return lines


def _comma_or_not(lines: list[str], decimal: str | None, notes: list[str]) -> str | None:
    """The delimiter, if the lines are like 8,14: one number each, or two. Notes a guess."""
    numeric = [line.strip() for line in lines if re.match(r"\s*-?\d", line)]
    header = next((line for line in lines if re.match(r"\s*[^-\d\s]", line)), "")
    fractions = [line.partition(",")[2] for line in numeric if "," in line]
    are_numbers = fractions and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in numeric)
    is_rounded = len(set(map(len, fractions))) == 1 or all(f[-1:] != "0" for f in fractions)
    if not are_numbers or (header and "," not in header) or not (is_rounded or decimal):
        return None
    if decimal:
        return _ONE_COLUMN if decimal == "," else ","
    doubt = f"Lines such as {numeric[0]!r} are ambiguous: one number with a decimal comma, or two."
    if any(re.match(r"0\d", fraction) for fraction in fractions):  # No whole number is written 07.
        is_one = not header or ", " in header
        count = "one" if is_one else "two"
        notes.append(f"{doubt} They were read as {count}. If not so, set decimal.")
        return _ONE_COLUMN if is_one else ","
    if ", " in header:  # As in "mass, kg", over rows that have no such space.
        remedy = "Read the file with the option decimal set to ',' for one or '.' for two."
        raise InputError("ambiguous_file", doubt, remedy, field="decimal")
    return None


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that splits the most rows alike."""
    first, *below = [line.strip() for line in lines if not is_remark([line])] or [""]
    is_one_name = not re.search(r"[,;|\t]|^[-\d\s.]+$", first)
    if is_one_name and all(marks_of(line) for line in below if re.search(r"\d", line)):
        return _ONE_COLUMN  # Even if its numbers hold commas.
    shares: dict[str, float] = {}
    for delimiter in filter("".join(lines).__contains__, _DELIMITERS.values()):
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
            width, share = usual_width(rows)
            is_last_resort = not shares and " " in first and share > 0.7
            if width > 1 and (delimiter != " " or is_last_resort):
                shares[delimiter] = share
    return max(shares, key=shares.__getitem__, default=",")


def _is_prose(rows: list[Row], text: str, delimiter: str) -> bool:
    """Prose is sentences, in long lines that split unevenly and hold few values."""
    rows = [row for row in rows if not is_remark(row)]
    if len(text.split()) < 5 * len(rows) or not re.search(r"[^\W\d][.!?](\s|$)", text):
        return False
    width, share = usual_width(rows)
    is_even = width > 1 and share >= 0.9 and len(rows) > 2 and delimiter != " "
    return not is_even and 2 * sum(any(map(is_value, row)) for row in rows) < len(rows)


def _read_regular(
    data: Content, start: int, delimiter: str, schema: pa.Schema, limits: Limits
) -> pa.Table | None:
    """The cells from byte `start` on, if every row is one line with a cell for each column."""
    settings = (
        pyarrow.csv.ReadOptions(column_names=schema.names),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )

    def batches(start: int) -> Iterator[pa.RecordBatch]:
        while start < len(data):
            end = data.find(b"\n", start + _PIECE) + 1 or len(data)
            piece, start = pa.BufferReader(pa.py_buffer(data)[start:end]), end
            yield from pyarrow.csv.read_csv(piece, *settings).to_batches()

    try:
        table = limits.collect(batches(start), schema)
    except pa.ArrowInvalid:
        return None
    quoted = table.columns if data.find(b'"', start) >= 0 else []
    is_open = any(pc.any(pc.match_substring(cells, "\n")).as_py() for cells in quoted)
    return None if is_open else table  # An open quotation mark may have swallowed rows.


def _read_irregular(rows: Iterable[Row], schema: pa.Schema, limits: Limits) -> pa.Table:
    blocks = iter(lambda: list(islice(rows, _BATCH_ROWS)), [])
    batches = (pa.record_batch(list(zip(*block, strict=True)), schema) for block in blocks)
    columns = limits.collect(batches, schema).combine_chunks().columns
    return pa.table([null_where(cells, pc.equal(cells, "")) for cells in columns], schema)


def _evened(reader: "Reader", start: int, width: int, notes: list[str]) -> Iterator[Row]:
    """Each row with a cell for every column. A comment keeps its place as a blank row."""
    for row in islice(reader, start, None):
        if len(row) == width:
            yield row
        elif row and row[0].startswith("# "):
            notes += [] if _COMMENTS in notes else [_COMMENTS]
            yield [""] * width
        elif any(map(str.strip, row[width:])):
            raise InputError(
                "malformed_file",
                f"Line {reader.line_num} has {len(row)} cells, but the table has {width} columns.",
                "Put quotes around cells that hold the delimiter, or set delimiter or header_row.",
            )
        else:
            yield row[:width] + [""] * (width - len(row))

"""CSV and its relatives. Arrow parses a regular file; the csv module takes what Arrow cannot."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.errors import InputError, LimitError
from unbraid.tables.cells import BLANKS
from unbraid.tables.columns import Points, typed
from unbraid.tables.layout import Layout, Row, find_layout, is_remark, trimmed, usual_width
from unbraid.tables.numbers import is_number, proves_mark
from unbraid.tables.options import MAX_HEADER_ROW, Limits, ReadOptions

# In order of preference: in "1,5;2,5" the commas are decimal marks.
_DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_LONGEST_LINE = 1 << 20
_HEAD_LINES = MAX_HEADER_ROW + 50
_BATCH_CELLS = 100_000
_WHOLE = re.compile(r"-?\d{1,18}")
_PLAIN = re.compile(r"-?(\d{1,18}|\d*\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class _Head:
    """What the first lines show."""

    delimiter: str
    layout: Layout
    body: list[Row]  # The rows of data that have a cell for each column.
    suits_arrow: bool


def read_delimited(
    data: bytes,
    options: ReadOptions,
    limits: Limits,
    points: Points | None = None,
    notes: tuple[str, ...] = (),
) -> pa.Table:
    try:
        head = _read_head(data, options, limits)
        table = _read_regular(data, head, options.decimal, limits) if head.suits_arrow else None
        if table is None:
            table = _read_irregular(data, head, limits)
    except csv.Error as error:
        remedy = "Look for a quotation mark that is not closed."
        raise InputError("malformed_file", f"The file is not CSV: {error}.", remedy) from None
    if points is None:
        points = Points.TELLING if head.delimiter == ";" else Points.TELLING | Points.USUAL
    table, left_out = trimmed(table.rename_columns(head.layout.names))
    return typed(table, options, points=points, notes=[*notes, *head.layout.notes, *left_out])


def _read_head(data: bytes, options: ReadOptions, limits: Limits) -> _Head:
    lines, size = [], 0
    for line in islice(_lines(data), _HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > _LONGEST_LINE:
            break
    delimiter = _DELIMITERS.get(options.delimiter or "")
    if lines and (hint := re.match(r'"?sep=([,;|\t])', lines[0], re.IGNORECASE)):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    delimiter = delimiter or _find_delimiter(lines)
    rows = _split(lines, delimiter)
    limits.check_shape(0, max(map(len, rows), default=0))
    layout = find_layout(rows, options.header_row)
    body = [row for row in rows[layout.start :] if row and len(row) == len(layout.names)]
    is_plain = len(rows) == len(lines) and f'{delimiter} "' not in "".join(lines)
    return _Head(delimiter, layout, body, suits_arrow=is_plain and bool(body))


def _lines(data: bytes) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            message = f"A line of the file is longer than {_LONGEST_LINE:,} characters."
            raise LimitError("too_large", message, "Put each row on a line of its own.")
        yield line


def _split(lines: list[str], delimiter: str) -> list[Row]:
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that splits the most rows alike."""
    first, *below = [line.strip() for line in lines if not is_remark([line])] or [""]
    is_one_name = not re.search(r"[,;|\t]|^[-\d\s.]+$", first)
    if is_one_name and all(is_number(line) for line in below if re.search(r"\d", line)):
        return "\t"  # A single column, even if its numbers hold commas.
    shares: dict[str, float] = {}
    for delimiter in _DELIMITERS.values():
        with suppress(csv.Error):
            width, share = usual_width(_split(lines, delimiter))
            if width > 1 and (delimiter != " " or (share > 0.9 and not shares and " " in first)):
                shares[delimiter] = share
    return max(shares, key=shares.__getitem__, default=",")


def _read_regular(data: bytes, head: _Head, decimal: str | None, limits: Limits) -> pa.Table | None:
    """The cells, if every row is one line with a cell for each column."""
    for types in _types_to_try(head, decimal):
        try:
            table = _parse(data, head, types, limits)
        except pa.ArrowInvalid as error:
            if "conversion error" in str(error):
                continue
            return None
        texts = [cells for cells in table.columns if cells.type == pa.string()]
        if any(pc.any(pc.match_substring(cells, "\n")).as_py() for cells in texts):
            return None  # Perhaps an open quotation mark that swallowed rows.
        if table.num_columns == 1:  # Here "" is a missing value, and only spaces are an empty row.
            return table.filter(pc.invert(pc.utf8_is_space(texts[0]))) if texts else table
        empty = reduce(pc.and_, map(_is_blank, table.columns))
        if not pc.any(empty).as_py():
            return table
        if len(texts) == len(types):  # Only as text can an empty row be told from NA,NA.
            return table.filter(pc.invert(empty))
    return None


def _types_to_try(head: _Head, decimal: str | None) -> list[tuple[pa.DataType, ...]]:
    """Arrow converts plain numbers as it parses, which is quickest. Text always works."""
    doubts_points = decimal != "." and (
        head.delimiter == ";" or any("," in cell and is_number(cell) for cell in chain(*head.body))
    )

    def kind(cells: tuple[str, ...], whole: pa.DataType) -> pa.DataType:
        filled = [cell for cell in cells if cell not in BLANKS]
        if filled and all(map(_WHOLE.fullmatch, filled)):
            return whole if max(map(len, filled)) < 16 else pa.int64()
        is_proven = not doubts_points or any(proves_mark(cell, ".") for cell in filled)
        is_plain = filled and decimal != "," and all(map(_PLAIN.fullmatch, filled))
        return pa.float64() if is_plain and is_proven else pa.string()

    columns = list(zip(*head.body, strict=True))
    wholes = [pa.int64()] if doubts_points or decimal == "," else [pa.int64(), pa.float64()]
    attempts = [tuple(kind(cells, whole) for cells in columns) for whole in wholes]
    return list(dict.fromkeys([*attempts, (pa.string(),) * len(columns)]))


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))


def _parse(data: bytes, head: _Head, types: tuple[pa.DataType, ...], limits: Limits) -> pa.Table:
    schema = pa.schema([(str(n), kind) for n, kind in enumerate(types)])
    skip = head.layout.start
    batches = pyarrow.csv.open_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=schema.names, skip_rows=skip, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=head.delimiter),
        pyarrow.csv.ConvertOptions(column_types=schema, null_values=BLANKS),
    )
    return limits.collect(batches, schema)


def _read_irregular(data: bytes, head: _Head, limits: Limits) -> pa.Table:
    schema = pa.schema([(str(n), pa.string()) for n in range(len(head.layout.names))])
    rows = _even_rows(data, head)
    blocks = iter(lambda: list(islice(rows, _BATCH_CELLS // (len(schema) + 1) + 1)), [])
    batches = (pa.record_batch(list(zip(*block, strict=True)), schema) for block in blocks)
    return limits.collect(batches, schema)


def _even_rows(data: bytes, head: _Head) -> Iterator[Row]:
    """The rows that hold something, each with a cell for every column."""
    width = len(head.layout.names)
    reader = csv.reader(_lines(data), delimiter=head.delimiter, skipinitialspace=True, strict=True)
    for row in islice(reader, head.layout.start, None):
        if is_remark(row):
            continue
        if any(map(str.strip, row[width:])):
            raise InputError(
                "malformed_file",
                f"Line {reader.line_num} has {len(row)} cells, but the table has {width} columns.",
                "Put quotes around cells that hold the delimiter, or set delimiter or header_row.",
            )
        yield row if len(row) == width else row[:width] + [""] * (width - len(row))

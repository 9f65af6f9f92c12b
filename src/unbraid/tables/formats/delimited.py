"""CSV and its relatives. Arrow parses a regular file; the csv module takes what Arrow cannot."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.errors import InputError
from unbraid.tables.cells import BLANKS
from unbraid.tables.columns import typed
from unbraid.tables.layout import Layout, Row, find_layout, is_remark, trimmed, usual_width
from unbraid.tables.numbers import could_be_thousands, is_number
from unbraid.tables.options import MAX_HEADER_ROW, Limits, ReadOptions

# In order of preference: in "1,5;2,5" the commas are decimal marks.
_DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_LONGEST_LINE = 1 << 20
_HEAD_ROWS = MAX_HEADER_ROW + 50
_BATCH_CELLS = 100_000


def read_delimited(
    data: bytes, options: ReadOptions, limits: Limits, notes: tuple[str, ...] = ()
) -> pa.Table:
    lines = io.StringIO(data[:_LONGEST_LINE].decode(errors="replace"), newline="").readlines()
    lines = lines[: min(_HEAD_ROWS, max(len(lines) - (len(data) > _LONGEST_LINE), 1))]
    hint = re.match(r'"?sep=([,;|\t])', "".join(lines[:1]), re.IGNORECASE)
    if hint:
        lines[0] = "\n"
    try:
        delimiter = _DELIMITERS.get(options.delimiter or "") or (hint and hint[1]) or _sniff(lines)
        head = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        limits.check_shape(0, max(map(len, head), default=0))
        layout = find_layout(head, options.header_row)
        table = _read_regular(data, lines, head, delimiter, layout, options, limits)
        if table is None:
            table = _read_irregular(data, delimiter, layout, limits)
    except csv.Error as error:
        remedy = "Look for a quotation mark that is not closed."
        raise InputError("malformed_file", f"The file is not CSV: {error}.", remedy) from None
    table, more = trimmed(table.rename_columns(layout.names))
    usual_mark = None if delimiter == ";" else "."
    return typed(table, options, usual_mark=usual_mark, notes=[*notes, *layout.notes, *more])


def _sniff(lines: list[str]) -> str:
    """The delimiter that splits the most rows alike."""
    filled = [line.strip() for line in lines if not is_remark([line])]
    if filled and not re.search(r"[,;|\t]|^[-\d\s.]+$", filled[0]):
        below = [line for line in filled[1:] if re.search(r"\d", line)]
        if all(map(is_number, below)):
            return "\t"  # One name over numbers such as 1,5: a single column.
    shares = {}
    for delimiter in _DELIMITERS.values():
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        width, share = usual_width(rows)
        if width > 1 and (delimiter != " " or (share > 0.9 and not shares)):
            shares[delimiter] = share
    return max(shares, key=shares.__getitem__, default=",")


def _read_regular(
    data: bytes,
    lines: list[str],
    head: list[Row],
    delimiter: str,
    layout: Layout,
    options: ReadOptions,
    limits: Limits,
) -> pa.Table | None:
    """The cells, if every row is one line with a cell for each column."""
    if len(head) != len(lines) or not layout.names or f'{delimiter} "' in "".join(lines):
        return None
    body = [row for row in head[layout.start :] if len(row) == len(layout.names)]
    text = [pa.string()] * len(layout.names)
    numeric = [_plain_type(cells) for cells in zip(*body, strict=True)]
    for types in [numeric, text] if body and options.decimal != "," and numeric != text else [text]:
        try:
            table = _parse(data, delimiter, layout.start, types, limits)
        except pa.ArrowInvalid:
            continue
        texts = [cells for cells in table.columns if cells.type == pa.string()]
        if any(pc.any(pc.match_substring(cells, "\n")).as_py() for cells in texts):
            return None  # Perhaps an open quotation mark that swallowed rows.
        if table.num_columns == 1 and not texts:
            return table
        empty = reduce(pc.and_, map(_is_blank, table.columns))
        if not pc.any(empty).as_py():
            return table
        if types is text and table.num_columns > 1:  # Only text tells an empty row from NA,NA.
            return table.filter(pc.invert(empty))
    return None


def _plain_type(cells: tuple[str, ...]) -> pa.DataType:
    """The type to which Arrow can safely convert a column that starts with these cells."""
    filled = [cell for cell in cells if cell not in BLANKS]
    if filled and all(re.fullmatch(r"-?\d{1,18}", cell) for cell in filled):
        return pa.int64()
    is_plain = all(re.fullmatch(r"-?\d*\.?\d+([eE][-+]?\d+)?", cell) for cell in filled)
    return pa.float64() if is_plain and not all(map(could_be_thousands, filled)) else pa.string()


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def _parse(
    data: bytes, delimiter: str, skip: int, types: list[pa.DataType], limits: Limits
) -> pa.Table:
    schema = pa.schema([(str(n), kind) for n, kind in enumerate(types)])
    batches = pyarrow.csv.open_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=schema.names, skip_rows=skip, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(column_types=schema, null_values=BLANKS),
    )
    return limits.collect(batches, schema)


def _read_irregular(data: bytes, delimiter: str, layout: Layout, limits: Limits) -> pa.Table:
    width = len(layout.names)
    schema = pa.schema([(str(n), pa.string()) for n in range(width)])
    rows = _even_rows(data, delimiter, layout.start, width)
    blocks = iter(lambda: list(islice(rows, _BATCH_CELLS // (width + 1) + 1)), [])
    batches = (pa.record_batch(list(zip(*block, strict=True)), schema) for block in blocks)
    return limits.collect(batches, schema)


def _even_rows(data: bytes, delimiter: str, skip: int, width: int) -> Iterator[Row]:
    """The rows that hold something, padded to `width`."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    lines = iter(lambda: text.readline(_LONGEST_LINE), "")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in islice(reader, skip, None):
        if is_remark(row):
            continue
        if len(row) > width and not is_remark(row[width:]):
            raise InputError(
                "malformed_file",
                f"Line {reader.line_num} has {len(row)} cells, but the table has {width} columns.",
                "Put quotes around cells that hold the delimiter, or set delimiter or header_row.",
            )
        yield row[:width] + [""] * (width - len(row))

"""CSV and its relatives. Arrow parses a regular file; the csv module takes what Arrow cannot."""

import csv
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.errors import InputError
from unbraid.tables.cells import BLANKS, Content
from unbraid.tables.columns import Points, typed
from unbraid.tables.formats.head import Head, read_head, read_lines
from unbraid.tables.layout import Row, is_remark, trimmed
from unbraid.tables.options import Limits, ReadOptions

_PIECE = 32 << 20  # Bytes that are parsed, on all cores, between checks of the limits.
_BATCH_ROWS = 500  # Few enough that the garbage collector leaves them alone.


def read_delimited(
    data: Content,
    options: ReadOptions,
    limits: Limits,
    points: Points | None = None,
    notes: tuple[str, ...] = (),
) -> pa.Table:
    try:
        head = read_head(data, options, limits)
        table = _read_regular(data, head, options.decimal, limits) if head.is_regular else None
        if table is None:
            table = _read_irregular(data, head, limits)
    except csv.Error as error:
        remedy = "Look for a quotation mark that is not closed."
        raise InputError("malformed_file", f"The file is not CSV: {error}.", remedy) from None
    if points is None:
        points = Points.TELLING if head.delimiter == ";" else Points.TELLING | Points.USUAL
    table, left_out = trimmed(table.rename_columns(head.layout.names))
    all_notes = [*notes, *head.layout.notes, *left_out]
    return typed(table, options, points=points, marks=head.proven_marks(), notes=all_notes)


def _read_regular(
    data: Content, head: Head, decimal: str | None, limits: Limits
) -> pa.Table | None:
    """The cells, if every row is one line with a cell for each column."""
    mark, attempts = head.number_types(decimal)
    for types in attempts:
        schema = pa.schema([(str(n), kind) for n, kind in enumerate(types)])
        try:
            table = limits.collect(_parse(data, head, schema, mark), schema)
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


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))


def _parse(data: Content, head: Head, schema: pa.Schema, mark: str) -> Iterator[pa.RecordBatch]:
    reading = pyarrow.csv.ReadOptions(column_names=schema.names)
    parsing = pyarrow.csv.ParseOptions(delimiter=head.delimiter)
    converting = pyarrow.csv.ConvertOptions(column_types=schema, decimal_point=mark, null_values=[])
    start = head.offset
    while start < len(data):
        end = data.find(b"\n", start + _PIECE) + 1 or len(data)
        piece = pa.BufferReader(pa.py_buffer(data)[start:end])
        try:
            yield from pyarrow.csv.read_csv(piece, reading, parsing, converting).to_batches()
            start = end
        except pa.ArrowInvalid:
            if converting.null_values:
                raise
            converting.null_values = BLANKS  # Looking for them takes a tenth of the time.


def _read_irregular(data: Content, head: Head, limits: Limits) -> pa.Table:
    schema = pa.schema([(str(n), pa.string()) for n in range(len(head.layout.names))])
    rows = _even_rows(data, head)
    blocks = iter(lambda: list(islice(rows, _BATCH_ROWS)), [])
    batches = (pa.record_batch(list(zip(*block, strict=True)), schema) for block in blocks)
    return limits.collect(batches, schema).combine_chunks()


def _even_rows(data: Content, head: Head) -> Iterator[Row]:
    """The rows that hold something, each with a cell for every column."""
    width = len(head.layout.names)
    lines = read_lines(data)
    reader = csv.reader(lines, delimiter=head.delimiter, skipinitialspace=True, strict=True)
    for row in islice(reader, head.layout.start, None):
        if len(row) == width > 1 and row[0].strip():
            yield row
        elif any(map(str.strip, row[width:])):
            raise InputError(
                "malformed_file",
                f"Line {reader.line_num} has {len(row)} cells, but the table has {width} columns.",
                "Put quotes around cells that hold the delimiter, or set delimiter or header_row.",
            )
        elif not is_remark(row):
            yield row[:width] + [""] * (width - len(row))

"""Tables on their way out: as CSV that a spreadsheet can open safely, or as lists for JSON."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.tables.cells import is_ascii
from unbraid.tables.columns import Reading, kind_of, to_values
from unbraid.tables.description import Cell

_WRITERS = 2  # Spelling out numbers takes three quarters of the time, and needs no GIL.
_FORMULA = r"^([\s]*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def to_csv(rows: pa.RecordBatchReader) -> Iterator[bytes]:
    """UTF-8 CSV, a block at a time. Text that would run as a formula gets a leading apostrophe."""
    fields, first = list(rows.schema), list(islice(rows, 1))
    header = _defused(pa.array(rows.schema.names, pa.string()))
    seen = [header, *(cells for block in first for cells in block.columns)]
    # Excel needs this mark to show accents. Other programs may trip over it, so ASCII goes without.
    if any(Reading.of(field).has_accents for field in fields) or not all(map(is_ascii, seen)):
        yield BOM_UTF8
    names, guarded = header.to_pylist(), [kind_of(field) != "number" for field in fields]
    yield _written(rows.schema.empty_table().rename_columns(names), header=True)
    with ThreadPoolExecutor(_WRITERS) as pool:
        pending: deque[Future[bytes]] = deque()
        for block in chain(first, rows):
            columns = zip(block.columns, guarded, strict=True)
            safe = [_defused(_spelt(cells)) if guard else cells for cells, guard in columns]
            table = pa.table(safe, names)
            pending.append(pool.submit(_written, table, header=False))
            if len(pending) > _WRITERS:
                yield pending.popleft().result()
        yield from (text.result() for text in pending)


def to_lists(table: pa.Table) -> dict[str, list[Cell]]:
    """Each column as JSON values: dates in ISO 8601, and null for NaN and infinity.

    Cells stay as they were written, unless their `Reading` says that JSON can hold their values.
    """
    lists = {}
    for field, cells in zip(table.schema, table.columns, strict=True):
        if Reading.of(field).is_literal:
            cells = to_values(field, cells)
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_finite(cells), cells, None)
        elif pa.types.is_temporal(cells.type):
            cells = pc.replace_substring(_spelt(cells), " ", "T")
        lists[field.name] = cells.to_pylist()
    return lists


def _written(table: pa.Table, *, header: bool) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        table, sink, pyarrow.csv.WriteOptions(include_header=header, batch_size=8192)
    )
    return bytes(sink.getvalue().to_pybytes())


def _defused(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.string())
    if not pa.types.is_string(cells.type):
        return cells
    return pc.replace_substring_regex(cells, _FORMULA, r"'\1")


def _spelt(cells: pa.Array) -> pa.Array:
    """Dates as text, as short as the whole column allows."""
    if pa.types.is_timestamp(cells.type):
        zone = cells.type.tz
        for kind in [pa.date32()] * (not zone) + [pa.timestamp("s", zone)]:
            short = cells.cast(kind, safe=False)
            if short.cast(cells.type).equals(cells):
                return short.cast(pa.string())
    return cells.cast(pa.string()) if pa.types.is_temporal(cells.type) else cells

"""Tables on their way out: as CSV that a spreadsheet can open safely, or as lists for JSON."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unbraid.tables.description import Cell

_WRITERS = 2  # Spelling out numbers takes three quarters of the time, and needs no GIL.
_FORMULA = r"^([\s]*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def to_csv(rows: pa.RecordBatchReader) -> Iterator[bytes]:
    """UTF-8 CSV, a block at a time. Text that would run as a formula gets a leading apostrophe."""
    names = _defused(pa.array(rows.schema.names, pa.string())).to_pylist()
    yield _written(rows.schema.empty_table().rename_columns(names), header=True)
    with ThreadPoolExecutor(_WRITERS) as pool:
        pending: deque[Future[bytes]] = deque()
        for block in rows:
            table = pa.table([_spelt(_defused(cells)) for cells in block.columns], names)
            pending.append(pool.submit(_written, table, header=False))
            if len(pending) > _WRITERS:
                yield pending.popleft().result()
        yield from (text.result() for text in pending)


def to_lists(table: pa.Table) -> dict[str, list[Cell]]:
    """Each column as JSON values: dates in ISO 8601, and null for NaN and infinity."""
    lists = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_finite(cells), cells, None)
        elif pa.types.is_timestamp(cells.type):
            cells = pc.replace_substring(_spelt(cells), " ", "T")
        lists[name] = cells.to_pylist()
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
    if not pa.types.is_timestamp(cells.type):
        return cells
    for unit, kind in (("day", pa.date32()), ("second", pa.timestamp("s"))):
        if pc.all(pc.equal(pc.floor_temporal(cells, unit=unit), cells), min_count=0).as_py():
            return cells.cast(kind).cast(pa.string())
    return cells.cast(pa.string())

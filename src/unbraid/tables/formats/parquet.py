"""Parquet, whose few bytes can stand for a great many cells."""

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError
from unbraid.tables.cells import Content
from unbraid.tables.options import Limits

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_BATCH_ROWS = 1 << 20


def read_parquet(data: Content, limits: Limits) -> pa.Table:
    """The columns of plain values. Lists, structures and binary columns are left out."""
    try:
        table, texts = _read_within(data, limits)
        table.validate(full=True)
    except (OSError, UnicodeError) as error:
        message = f"The Parquet file is damaged: {str(error)[:200].strip()}"
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    columns = [
        cells.cast(pa.string()) if name in texts or pa.types.is_time(cells.type) else cells
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(list(map(_in_seconds, columns)), table.column_names)


def _read_within(data: Content, limits: Limits) -> tuple[pa.Table, set[str]]:
    """The table, with its text still packed, and the names of the text columns."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    limits.check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns)
    limits.check_bytes(sum(group.total_byte_size for group in groups))
    fields = [field for field in file.schema_arrow if _is_plain(field)]
    texts = {field.name for field in fields if field.type in _TEXTS}
    # Text is read as a dictionary. Delta-coded text cannot be, so it comes a few rows at a time.
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    deltas = [chunk for chunk in chunks if any(e.endswith("BYTE_ARRAY") for e in chunk.encodings)]
    longest = max((chunk.total_uncompressed_size for chunk in deltas), default=0)
    coded = texts - {chunk.path_in_schema for chunk in deltas}
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=list(coded))
    step = min(limits.max_bytes // (longest + 1) + 1, _BATCH_ROWS)
    batches, size = [], 0
    for batch in file.iter_batches(step, columns=[field.name for field in fields]):
        limits.check_bytes(size := size + sum(map(_full_size, batch.columns)))
        batches.append(batch)
    return pa.Table.from_batches(batches) if batches else pa.table({}), texts


def _is_plain(field: pa.Field) -> bool:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_value = pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or kind in _TEXTS
    return is_value and not field.name.startswith("__index_level_")


def _full_size(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or cells.type.value_type not in _TEXTS:
        return int(cells.nbytes)
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0


def _in_seconds(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Durations as numbers of seconds."""
    if not pa.types.is_duration(cells.type):
        return cells
    per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)

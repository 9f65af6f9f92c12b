"""Parquet, whose few bytes can stand for a great many cells."""

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError
from unbraid.tables.options import Limits

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


def read_parquet(data: bytes, limits: Limits) -> pa.Table:
    """The columns of plain values. Lists, structures and binary columns are left out."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        limits.check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns)
        limits.check_bytes(sum(group.total_byte_size for group in groups))
        fields = [field for field in file.schema_arrow if _is_plain(field)]
        texts = [field.name for field in fields if field.type in _TEXTS]
        # Text is read as a dictionary, so that its full size is known before it is spelt out.
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts)
        table = file.read([field.name for field in fields], use_threads=False)
        table.validate(full=True)
    except (OSError, UnicodeError) as error:
        message = f"The Parquet file is damaged: {str(error)[:200].strip()}"
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    limits.check_bytes(sum(map(_full_size, table.columns)))
    columns = [
        cells.cast(pa.string()) if name in texts or pa.types.is_time(cells.type) else cells
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(list(map(_in_seconds, columns)), table.column_names)


def _is_plain(field: pa.Field) -> bool:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_value = pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or kind in _TEXTS
    return is_value and not field.name.startswith("__index_level_")


def _full_size(cells: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(cells.type) or cells.type.value_type not in _TEXTS:
        return int(cells.nbytes)
    lengths = (pc.binary_length(part.dictionary).take(part.indices) for part in cells.chunks)
    return sum(pc.sum(part).as_py() or 0 for part in lengths)


def _in_seconds(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Durations as numbers of seconds."""
    if not pa.types.is_duration(cells.type):
        return cells
    per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)

"""Parquet, whose few bytes can stand for a great many cells."""

import re
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError, listed
from unbraid.tables.cells import Cells, Content, Grid, null_where
from unbraid.tables.columns import Reading, kind_of, to_values
from unbraid.tables.options import Limits

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_AS_TEXT = (*_TEXTS, pa.uuid(), pa.null())
_BATCH_ROWS = 1 << 20
_YEARS_1_TO_9999 = range(-62_135_596_800_000_000, 253_402_300_800_000_000)
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
# For each period of pandas: a unit, the units in a period, and the unit at which period 0 starts.
_PERIODS = {
    **{unit: (unit, 1, 0) for unit in ("M", "D", "h", "s", "ms", "us", "ns")},
    **{f"Y-{month}": ("M", 12, n - 11) for n, month in enumerate(_MONTHS)},
    **{f"Q-{month}": ("M", 3, n - 11) for n, month in enumerate(_MONTHS)},
    **{f"W-{day}": ("D", 7, n - 10) for n, day in enumerate(_DAYS)},
    "min": ("m", 1, 0),
}


def read_parquet(data: Content, limits: Limits) -> Grid:
    """The columns of plain values. Lists, structures and binary columns are left out."""
    try:
        written, table = _read_within(data, limits)
        table.validate(full=True)
    except (OSError, UnicodeError) as error:
        message = f"The Parquet file is damaged: {str(error)[:200].strip()}"
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    fields, columns = [], []
    for field, cells in zip(filter(_is_plain, written), table.columns, strict=False):
        columns.append(cells := _standard(field, cells))
        name = re.sub(r"^__index_level_\d+__$", "index", field.name)
        fields.append(pa.field(name, cells.type))
        if pa.types.is_decimal(field.type):
            fields[-1] = Reading(decimal=".").attach(fields[-1])
        _check_years(fields[-1], cells)
    left_out = [field.name for field in written if not _is_plain(field)]
    note = f"Left out, since they hold lists, structures or bytes: {listed(left_out)}."
    return Grid(pa.table(columns, schema=pa.schema(fields)), "parquet", [note] if left_out else [])


def _read_within(data: Content, limits: Limits) -> tuple[pa.Schema, pa.Table]:
    """The file's schema, and its plain columns with their text still packed."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data))
    written, groups = file.schema_arrow, [*map(file.metadata.row_group, range(file.num_row_groups))]
    limits.check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns)
    limits.check_bytes(sum(group.total_byte_size for group in groups))
    # Columns go by position, since the name a.b could also be part of a structure.
    starts = accumulate((_leaves(field.type) for field in written), initial=0)
    plain = {n: field for n, field in zip(starts, written, strict=False) if _is_plain(field)}
    # Text is read as a dictionary. Delta-coded text cannot be, so it comes a few rows at a time.
    chunks = [(n, group.column(n)) for group in groups for n in plain]
    deltas = [(n, chunk) for n, chunk in chunks if "BYTE_ARRAY" in "".join(chunk.encodings)]
    longest = max((chunk.total_uncompressed_size for _, chunk in deltas), default=0)
    coded = {n for n, field in plain.items() if field.type in _TEXTS} - dict(deltas).keys()
    file = pq.ParquetFile(
        pa.BufferReader(data), read_dictionary=list(coded), coerce_int96_timestamp_unit="us"
    )
    step = min(limits.max_bytes // (longest + 1) + 1, _BATCH_ROWS)
    batches, size = [], 0
    for batch in file.reader.iter_batches(step, range(len(groups)), list(plain)):
        limits.check_bytes(size := size + sum(map(_full_size, batch.columns)))
        batches.append(batch)
    return written, pa.Table.from_batches(batches) if batches else pa.table({})


def _leaves(kind: pa.DataType) -> int:
    """How many of Parquet's own columns a column of this type takes."""
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaves(kind.field(n).type) for n in range(kind.num_fields)) or 1


def _is_plain(field: pa.Field) -> bool:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if (period := _period(field)) is not None:
        return period in _PERIODS
    return pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or kind in _AS_TEXT


def _period(field: pa.Field) -> str | None:
    """The frequency of pandas' periods, whose type Arrow knows only once pandas has used it."""
    facts = field.metadata or {}
    if getattr(field.type, "extension_name", None) == "pandas.period":
        facts = {b"ARROW:extension:metadata": field.type.__arrow_ext_serialize__()}
    found = re.fullmatch(rb'{"freq": "\d*([\w-]+)"}', facts.get(b"ARROW:extension:metadata", b""))
    return found[1].decode() if found else None


def _full_size(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or cells.type.value_type not in _TEXTS:
        return int(cells.nbytes)
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0


def _standard(field: pa.Field, cells: Cells) -> Cells:
    """Periods as their first moment, durations as seconds, and as text what no other type holds."""
    kind = field.type
    if period := _period(field):
        unit, length, start = _PERIODS[period]
        counts = cells.cast(pa.int64()).fill_null(0).to_numpy() * length + start
        moments = pa.chunked_array([counts.astype(f"M8[{unit}]").astype("M8[us]")])
        return null_where(moments, cells.is_null())
    if kind == pa.uuid():
        return pa.chunked_array([[each and str(each) for each in cells.to_pylist()]], pa.string())
    if pa.types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float32()) if kind == pa.float16() else cells
        return null_where(cells, pc.is_nan(cells))
    is_text = kind in _AS_TEXT or pa.types.is_time(kind) or pa.types.is_decimal(kind)
    return cells.cast(pa.string()) if is_text else cells


def _check_years(field: pa.Field, cells: Cells) -> None:
    if kind_of(field) == "date":
        ends = pc.min_max(to_values(field, cells).cast(pa.int64())).as_py().values()
        if not all((end or 0) in _YEARS_1_TO_9999 for end in ends):
            message = f"Column {field.name!r} holds a date outside the years 1 to 9999."
            raise InputError("unreadable_file", message, "Correct it, or leave it blank.")

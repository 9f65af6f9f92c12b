"""The one reader: bytes, then the format's cells, then typed columns."""

import gzip
import io
import zlib
from os import PathLike
from pathlib import Path
from typing import IO

import chardet
import numpy as np
import pyarrow as pa

from unbraid.errors import InputError
from unbraid.tables.columns import typed
from unbraid.tables.formats.delimited import read_delimited
from unbraid.tables.formats.documents import is_json, read_json
from unbraid.tables.formats.parquet import read_parquet
from unbraid.tables.formats.workbook import read_workbook
from unbraid.tables.options import Limits, ReadOptions

Source = str | PathLike[str] | bytes | IO[bytes]

_BLOCK = 1 << 16


def read_table(
    source: Source, options: ReadOptions | None = None, limits: Limits | None = None
) -> pa.Table:
    """Read CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not, known by its content.

    A column that is ambiguous, or has text among its numbers, stays text; a fit that uses it is
    refused with the reason. Raises `InputError`, or `LimitError` for a file past `limits`.
    """
    options, limits = options or ReadOptions(), limits or Limits()
    try:
        data = _unpacked(source, limits)
        if data.startswith(b"PAR1") and b"\0" in data[-8:]:
            table = typed(read_parquet(data, limits), options)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = read_workbook(data, options, limits)
        elif is_json(data := _unfenced(_as_utf8(data, options.encoding))):
            table = typed(read_json(data, limits), options)
        else:
            table = read_delimited(data, options, limits)
    except (pa.ArrowException, gzip.BadGzipFile, zlib.error, EOFError) as error:
        message = f"The file is damaged: {str(error)[:200].rstrip('.')}."
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    limits.check_shape(*table.shape)
    if not table.num_rows or not table.num_columns:
        raise InputError("empty_file", "The file has no rows of data.", "Export it again.")
    return table


def _unpacked(source: Source, limits: Limits) -> bytes:
    if isinstance(source, str | PathLike):
        limits.check_bytes(Path(source).stat().st_size)
        source = Path(source).read_bytes()
    data = source if isinstance(source, bytes) else _read_within(source, limits)
    limits.check_bytes(len(data))
    if data.startswith(b"\x1f\x8b"):
        return _read_within(gzip.GzipFile(fileobj=io.BytesIO(data)), limits)
    return data


def _read_within(stream: IO[bytes] | gzip.GzipFile, limits: Limits) -> bytes:
    content = io.BytesIO()
    while block := stream.read(16 * _BLOCK):
        limits.check_bytes(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    encoding = encoding or chardet.detect(_telling_part(data))["encoding"]
    if encoding in ("ascii", "utf-8"):
        return data
    try:
        return data.decode(encoding or "").removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError):
        raise InputError(
            "unreadable_file",
            f"The file is not text in {encoding or 'any known encoding'}, xlsx or Parquet.",
            "Save it as CSV in UTF-8, or name its encoding.",
            field="encoding",
        ) from None


def _unfenced(text: bytes) -> bytes:
    """Without the code fence that comes along when a table is copied from Markdown."""
    if not text.startswith(b"```"):
        return text
    return text.partition(b"\n")[2].rstrip().removesuffix(b"```")


def _telling_part(data: bytes) -> bytes:
    """The first stretch that is not plain ASCII, which may lie deep in a large file."""
    codes = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), _BLOCK)
    start = next((start for start in starts if codes[start : start + _BLOCK].max() > 127), 0)
    return data[start : start + 2 * _BLOCK]

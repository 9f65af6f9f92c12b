"""The one reader: bytes, then the format's cells, then typed columns."""

import gzip
import io
import re
import zlib
from mmap import ACCESS_READ, mmap
from os import PathLike, fstat
from pathlib import Path
from typing import IO

import chardet
import numpy as np
import pyarrow as pa

from unbraid.errors import InputError
from unbraid.tables.cells import Content
from unbraid.tables.columns import typed
from unbraid.tables.formats.delimited import read_delimited
from unbraid.tables.formats.documents import is_json, read_json
from unbraid.tables.formats.parquet import read_parquet
from unbraid.tables.formats.workbook import read_workbook
from unbraid.tables.options import Limits, ReadOptions

Source = str | PathLike[str] | bytes | IO[bytes]

_ENCODINGS = (  # Those that spreadsheets save in.
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp932", "cp949", "gb18030"),
)
_USUAL_PACKING = 10
_BLOCK = 1 << 16
_LARGE = 1 << 24  # From this size, a file is mapped into memory and not copied.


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
        if data[:4] == b"PAR1" and b"\0" in data[:100]:
            table = typed(read_parquet(data, limits), options)
        elif data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            table = read_workbook(bytes(data), options, limits)
        else:
            table = _read_text(data, options, limits)
    except (pa.ArrowException, gzip.BadGzipFile, zlib.error, EOFError) as error:
        message = f"The file is damaged: {str(error)[:200].rstrip('.')}."
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    limits.check_shape(*table.shape)
    if not table.num_rows or not table.num_columns:
        raise InputError("empty_file", "The file has no rows of data.", "Export it again.")
    return table


def _unpacked(source: Source, limits: Limits) -> Content:
    data = _content(source, limits)
    limits.check_bytes(len(data))
    return _gunzipped(data, limits) if data[:2] == b"\x1f\x8b" else data


def _content(source: Source, limits: Limits) -> Content:
    if not isinstance(source, str | PathLike):
        return source if isinstance(source, bytes) else _read_within(source, limits)
    with Path(source).open("rb") as file:
        if fstat(file.fileno()).st_size > _LARGE:
            return mmap(file.fileno(), 0, access=ACCESS_READ)
        return _read_within(file, limits)


def _gunzipped(data: Content, limits: Limits) -> bytes:
    """What unpacks to far more than tables do is measured first, so that a bomb is never held."""
    stream = gzip.GzipFile(fileobj=pa.BufferReader(data))
    content = stream.read(min(_USUAL_PACKING * len(data), limits.max_bytes))
    if (size := stream.seek(limits.max_bytes + 1)) == len(content):
        return content
    limits.check_bytes(size)
    stream.rewind()
    return stream.read(size)


def _read_within(stream: IO[bytes], limits: Limits) -> bytes:
    content = io.BytesIO()
    while block := stream.read(16 * _BLOCK):
        limits.check_bytes(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _read_text(data: Content, options: ReadOptions, limits: Limits) -> pa.Table:
    encoding = (
        options.encoding or chardet.detect(_words(data), include_encodings=_ENCODINGS)["encoding"]
    )
    text = _unfenced(_as_utf8(data, encoding))
    is_guess = not options.encoding and not re.match("(?i)ascii|utf", encoding or "")
    notes = (f"The text was read as {encoding}. If names look wrong, set encoding.",) * is_guess
    if is_json(text):
        return typed(read_json(bytes(text), limits), options, notes=notes)
    return read_delimited(text, options, limits, notes=notes)


def _as_utf8(data: Content, encoding: str | None) -> Content:
    if encoding in ("ascii", "utf-8"):
        return data
    try:
        return str(data, encoding or "").removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError):
        named = f"the encoding {encoding!r}" if encoding else "a known encoding"
        raise InputError(
            "unreadable_file",
            f"The file is not xlsx, Parquet or text in {named}.",
            "Save it as CSV in UTF-8, or name its encoding.",
            field="encoding",
        ) from None


def _unfenced(text: Content) -> Content:
    """Without the code fence that comes along when a table is copied from Markdown."""
    if text[:3] != b"```":
        return text
    return bytes(text).partition(b"\n")[2].rstrip().removesuffix(b"```")


def _words(data: Content) -> bytes:
    """The distinct words around the first byte past ASCII. Numbers say nothing of an encoding."""
    codes = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), _BLOCK)
    start = next((start for start in starts if codes[start : start + _BLOCK].max() > 127), 0)
    words = re.split(rb"[-\d\s.,;:]{2,}", data[start : start + 2 * _BLOCK])
    return b" ".join(dict.fromkeys(words))

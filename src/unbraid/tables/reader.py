"""The one reader: bytes, then the format's cells, then how each column is to be read."""

import gzip
import io
import re
import warnings
import zlib
from codecs import BOM_UTF8
from collections import deque
from mmap import ACCESS_READ, mmap
from os import PathLike, fstat
from pathlib import Path
from typing import IO

import chardet
import numpy as np
import pyarrow as pa

from unbraid.errors import InputError, listed
from unbraid.tables.cells import Content, Grid
from unbraid.tables.columns import Reading, about
from unbraid.tables.formats.delimited import read_delimited
from unbraid.tables.formats.documents import is_json, read_json
from unbraid.tables.formats.parquet import read_parquet
from unbraid.tables.formats.workbook import read_workbook
from unbraid.tables.options import Limits, ReadOptions
from unbraid.tables.survey import survey

Source = str | PathLike[str] | bytes | IO[bytes]

_ENCODINGS = (  # Those that spreadsheets save in.
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp932", "cp949", "gb18030"),
)
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|svg)", re.IGNORECASE)
_USUAL_PACKING = 10
_BLOCK = 1 << 16
_LARGE = 1 << 24  # From this size, a file is mapped into memory and not copied.


class ReadingNote(UserWarning):
    """Something that `read_table` guessed or left out."""


def read_table(
    source: Source, options: ReadOptions | None = None, limits: Limits | None = None
) -> pa.Table:
    """Read CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not, known by its content.

    Numbers and dates are converted. Codes such as 007 stay text, and so does a column that is
    ambiguous or has text among its numbers. Warns with a `ReadingNote` of each guess. Raises
    `InputError`, or `LimitError` for a file past `limits`.
    """
    table = _read(source, options or ReadOptions(), limits or Limits(), convert=True)
    for note in about(table)["notes"]:
        warnings.warn(note, ReadingNote, stacklevel=2)
    return table


def read_cells(
    source: Source, options: ReadOptions | None = None, limits: Limits | None = None
) -> pa.Table:
    """Like `read_table`, but every cell is as it was written, and the notes are in `describe`."""
    return _read(source, options or ReadOptions(), limits or Limits(), convert=False)


def _read(source: Source, options: ReadOptions, limits: Limits, *, convert: bool) -> pa.Table:
    try:
        data = _unpacked(source, limits)
        if data[:4] == b"PAR1" and b"\0" in data[:100]:
            grid = read_parquet(data, limits)
        elif data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            grid = read_workbook(bytes(data), options, limits)
        else:
            grid = _read_text(data, options, limits)
    except (pa.ArrowException, gzip.BadGzipFile, zlib.error, EOFError) as error:
        message = f"The file is damaged: {str(error)[:200].rstrip('.')}."
        raise InputError("unreadable_file", message, "Save or download it again.") from None
    limits.check_shape(*grid.table.shape)
    place = f"The sheet {grid.sheet!r}" if grid.sheet else "The file"
    remedy = f"Set sheet to one of: {listed(grid.sheets)}." if len(grid.sheets) > 1 else ""
    if not all(grid.table.shape):
        raise InputError(
            "empty_file", f"{place} has no rows of data.", remedy or "Export it again."
        )
    table = survey(grid, options, convert=convert)
    if all(Reading.of(field).kind == "text" for field in table.schema):
        remedy = remedy or f"A fit needs a column of them; these are {listed(table.column_names)}."
        raise InputError("no_numbers", f"{place} holds no numbers.", remedy)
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


def _read_text(data: Content, options: ReadOptions, limits: Limits) -> Grid:
    found = chardet.detect(_words(data), include_encodings=_ENCODINGS)["encoding"]
    if not (encoding := options.encoding or found) or _MARKUP.match(data[:100]):
        is_picture = b"<svg" in data[:500] or "image" in str(chardet.detect(data[:99])["mime_type"])
        message = f"The file is {'a picture, ' * is_picture}not a table."
        raise InputError("not_a_table", message, "Give CSV, xlsx, Parquet or JSON.")
    data = _as_utf8(data, encoding)
    if data[:3] == b"```":  # The fence that comes along when a table is copied from Markdown.
        data = bytes(data).partition(b"\n")[2].rstrip().removesuffix(b"```")
    grid = (
        read_json(bytes(data), limits) if is_json(data) else read_delimited(data, options, limits)
    )
    if not options.encoding and not re.match("(?i)ascii|utf", encoding):
        grid.notes.insert(0, f"The text was read as {encoding}. If it looks wrong, set encoding.")
    return grid


def _as_utf8(data: Content, encoding: str) -> Content:
    """Every byte is decoded, strictly, and here alone."""
    try:
        text = io.TextIOWrapper(pa.BufferReader(data), encoding, newline="")
        blocks = iter(lambda: text.read(_BLOCK), "")
        if encoding in ("ascii", "utf-8") and data[:3] != BOM_UTF8:
            deque(blocks, maxlen=0)  # It is checked, and needs no copy.
            return data
        return b"".join(map(str.encode, blocks)).removeprefix(BOM_UTF8)
    except (LookupError, UnicodeError):
        message = f"The file is not text in the encoding {encoding!r}."
        remedy = "Save it as CSV in UTF-8, or name its encoding."
        raise InputError("unreadable_file", message, remedy, field="encoding") from None


def _words(data: Content) -> bytes:
    """The distinct words around the first byte past ASCII. Numbers say nothing of an encoding."""
    codes = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), _BLOCK)
    start = next((start for start in starts if codes[start : start + _BLOCK].max() > 127), 0)
    words = re.split(rb"[-\d\s.,;:]{2,}|[\x1a\x1b]", data[start : start + 2 * _BLOCK])
    return b" ".join(dict.fromkeys(words))

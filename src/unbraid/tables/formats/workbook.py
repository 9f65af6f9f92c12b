"""Workbooks, turned into CSV by a child process.

A few kilobytes of xlsx can make its parser ask for terabytes and abort, so it runs apart, under a
cap on memory and time.
"""

import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from unbraid.errors import InputError, LimitError
from unbraid.tables.columns import Points
from unbraid.tables.formats.delimited import read_delimited
from unbraid.tables.options import Limits, ReadOptions

_CONVERTER = Path(__file__).with_name("sheet_to_csv.py")


def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> pa.Table:
    size = _unpacked_size(data)
    limits.check_bytes(size)
    memory = (512 << 20) + 10 * size
    settings = [
        memory,
        min(memory, limits.max_bytes),
        limits.max_rows,
        options.sheet,
        options.decimal or ".",
    ]
    command = [sys.executable, "-P", str(_CONVERTER), json.dumps(settings)]
    first_line, cells = b"", b""
    with suppress(subprocess.SubprocessError):
        output = subprocess.check_output(
            command, input=data, stderr=subprocess.DEVNULL, timeout=60 + size / 1e6
        )
        first_line, _, cells = output.partition(b"\n")
    if not first_line or first_line.startswith(b'{"error": "Cell limit'):
        message = "The sheet spans too many cells, or too much text, to be read."
        raise LimitError("too_large", message, "Clear stray cells, or save the table as CSV.")
    outcome = json.loads(first_line)
    if "error" in outcome:
        message = f"The file cannot be read as a workbook: {outcome['error'][:200]}."
        raise InputError("unreadable_file", message, "Save it as xlsx or CSV, with no password.")
    sheets = ", ".join(map(repr, outcome["sheets"]))
    if outcome["sheet"] not in outcome["sheets"]:
        message = f"The workbook has no sheet {options.sheet!r}."
        raise InputError("unknown_sheet", message, f"Use one of: {sheets}.", field="sheet")
    note = f"The sheet {outcome['sheet']!r} was read, out of {sheets}."
    notes = (note,) if len(outcome["sheets"]) > 1 else ()
    options = options.model_copy(update={"delimiter": ";"})
    # The points in number cells are ours: they say nothing about the numbers typed as text.
    return read_delimited(cells, options, limits, Points(0), notes)


def _unpacked_size(data: bytes) -> int:
    try:
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return len(data)  # The older binary format, or damage that the parser will name.

"""Workbooks, whose sheet is read by a child process.

A few kilobytes of xlsx can make its parser ask for terabytes and abort, so it runs apart, under a
cap on memory and time.
"""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from unbraid.errors import InputError, LimitError, listed
from unbraid.tables.cells import Grid
from unbraid.tables.columns import Reading
from unbraid.tables.layout import HEAD_ROWS, find_layout
from unbraid.tables.options import Limits, ReadOptions

_CHILD = Path(__file__).with_name("sheet.py")


def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> Grid:
    found = _run_child(data, options, limits)
    sheet, sheets, columns = found["sheet"], found["sheets"], found.get("columns", [])
    if sheet is None:
        message = f"The workbook has no sheet {options.sheet!r}."
        raise InputError("unknown_sheet", message, f"Use one of: {listed(sheets)}.", field="sheet")
    limits.check_shape(0, len(columns))
    head = zip(*(cells[:HEAD_ROWS] for cells in columns), strict=True)
    layout = find_layout([[cell or "" for cell in row] for row in head], options.header_row)
    # The mark in a number cell is ours, so it settles its own column and says nothing of others.
    mark, text = Reading(decimal=options.decimal or "."), pa.field("", pa.string())
    schema = pa.schema([mark.attach(text) if has else text for has in found["have_fractions"]])
    grid = layout.grid(pa.table(columns, schema=schema).slice(layout.start), "workbook")
    if b"xl/workbook.xml" not in data:
        grid.notes.append("The workbook is not xlsx, so its formats are lost: 15% reads as 0.15.")
    if len(sheets) > 1 and not options.sheet:
        grid.notes.insert(0, f"The sheet {sheet!r} was read, out of {listed(sheets)}.")
    return replace(grid, sheet=sheet, sheets=sheets)


def _run_child(data: bytes, options: ReadOptions, limits: Limits) -> Any:
    limits.check_bytes(size := _unpacked_size(data))
    memory, rows = (512 << 20) + 10 * size, limits.max_rows + HEAD_ROWS
    settings = [memory, limits.max_bytes, rows, options.sheet, options.decimal or "."]
    command = [sys.executable, "-P", str(_CHILD), json.dumps(settings)]
    try:
        output = subprocess.check_output(
            command, input=data, stderr=subprocess.DEVNULL, timeout=60 + size / 1e6
        )
    except subprocess.SubprocessError:
        message = "The sheet spans too many cells, or too much text, to be read."
        raise LimitError(
            "too_large", message, "Clear stray cells, or save the table as CSV."
        ) from None
    if "error" in (found := json.loads(output)):
        message = f"The file cannot be read as a workbook: {found['error'][:200]}."
        raise InputError("unreadable_file", message, "Save it as xlsx or CSV, with no password.")
    return found


def _unpacked_size(data: bytes) -> int:
    try:
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return len(data)  # The older binary format, or damage that the parser will name.

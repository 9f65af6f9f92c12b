"""The child process of `workbook`: a workbook in; a line of JSON and one sheet as CSV out."""

import csv
import io
import json
import sys
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

_ROWS_ABOVE_DATA = 250


def main(memory: int, max_bytes: int, max_rows: int, wanted: str | None, decimal: str) -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has such a cap.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        sheet = _choose(book, wanted)
    except (CalamineError, ValueError, OSError) as error:
        print(json.dumps({"error": str(error)}))
        return
    text = io.StringIO()
    text.write(json.dumps({"sheet": sheet and sheet.name, "sheets": book.sheet_names}) + "\n")
    writer = csv.writer(text, delimiter=";")
    rows = sheet.iter_rows() if sheet and sheet.start else ()
    for row in islice(rows, max_rows + _ROWS_ABOVE_DATA):
        writer.writerow([_spelt(cell, decimal) for cell in row])
        if text.tell() > max_bytes:
            sys.exit(1)
    sys.stdout.buffer.write(text.getvalue().encode())


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet | None:
    if wanted is not None:
        names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        return book.get_sheet_by_name(names[0]) if names else None
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    tallest = None
    for sheet in map(book.get_sheet_by_name, shown or book.sheet_names):
        rows = sheet.to_python(nrows=_ROWS_ABOVE_DATA)
        if sum(any(type(cell) in (int, float) for cell in row) for row in rows) >= 5:
            return sheet
        if tallest is None or sheet.height > tallest.height:
            tallest = sheet
    return tallest


def _spelt(cell: object, decimal: str) -> object:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return cell
    if cell.is_integer() and abs(cell) < 1e18:
        return int(cell)
    text = repr(cell).replace(".", decimal)
    return text + "0" if text[-4:-3] == decimal else text  # 1.234 could pass for thousands.


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))

"""The child process of `workbook`: a workbook in, and one sheet's columns of text out, as JSON.

It loads neither Arrow nor unbraid, which would take longer than most sheets do. calamine reads the
values. It has no number formats or formulas, so those come from the XML of an xlsx.
"""

import io
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile

import python_calamine as calamine

Place = tuple[int, int]  # A row and a column, from 0.

_ROWS_ABOVE_DATA = 250
_DAMAGE = (calamine.XmlError, calamine.ZipError, ValueError, OSError, SyntaxError)
_CELL = r'<c (?=[^>]*\br="([A-Z]+)(\d+)")'
_FORMULA = _CELL + r'(?![^>]*t="str")[^>]*>\s*<f\b[^>]*?(?:/>|>([^<]*)</f>)\s*(?:<v>([^<]*))?'


def main(memory: int, max_bytes: int, max_rows: int, wanted: str | None, decimal: str) -> object:
    """Raises, and so exits with an error, if the sheet is too large."""
    with suppress(ImportError, ValueError, OSError):  # Not every system has such a cap.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    data = sys.stdin.buffer.read()
    has_merges = b"opendocument" not in data[:100]  # calamine finds none in an ods.
    errors: tuple[type[Exception], ...] = (calamine.CalamineError, *_DAMAGE)
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        errors = _DAMAGE  # In a book that opens, calamine's other error is its limit on cells.
        if (sheet := _choose(book, wanted, has_merges)) is None:
            return {"sheet": None, "sheets": book.sheet_names}
        rows = sheet.to_python(False, max_rows, preserve_errors=True, empty_as_none=True)
        values = list(zip(*rows, strict=True))
        shown = {}
        with suppress(BadZipFile, KeyError):  # Another kind of workbook than xlsx.
            shown = dict(_as_shown(ZipFile(io.BytesIO(data)), sheet.name, rows))
        unseen = max(shown, default=(0, 0))[0] + 1 - len(rows)  # Rows of nothing but formulas.
        columns = [[_spelt(cell, decimal) for cell in cells] + [None] * unseen for cells in values]
        for (row, column), text in shown.items():
            for cells in columns[column : column + 1]:
                cells[row] = text if text[0] == "=" else text.replace(".", decimal)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
            for cells in columns[left : left + 1]:
                cells[top : bottom + 1] = cells[top : top + 1] * len(cells[top : bottom + 1])
    except errors as error:
        return {"error": str(error)}
    if sum(sum(map(len, filter(None, cells))) for cells in columns) > max_bytes:
        raise MemoryError
    used = [n for n, cells in enumerate(columns) if any(cells)]
    return {
        "sheet": sheet.name,
        "sheets": book.sheet_names,
        "columns": [columns[n] for n in used],
        "have_fractions": [any(isinstance(c, float) and c % 1 for c in values[n]) for n in used],
    }


def _choose(
    book: calamine.CalamineWorkbook, wanted: str | None, merges: bool
) -> calamine.CalamineSheet | None:
    """The sheet of this name; or the first visible one with numbers, or else the longest."""
    visible = calamine.SheetVisibleEnum.Visible
    names = [s.name for s in book.sheets_metadata if s.visible == visible] or book.sheet_names
    if wanted is not None:
        names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
    tallest = None
    for sheet in (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names):
        rows = sheet.to_python(nrows=_ROWS_ABOVE_DATA)
        if sum(any(type(cell) in (int, float) for cell in row) for row in rows) >= 5:
            return sheet
        if tallest is None or sheet.height > tallest.height:
            tallest = sheet
    return tallest


def _spelt(cell: object, decimal: str) -> str | None:
    if isinstance(cell, float):
        is_whole = cell.is_integer() and abs(cell) < 1e18
        return str(int(cell)) if is_whole else repr(cell).replace(".", decimal)
    if isinstance(cell, timedelta):
        return _spelt(cell.total_seconds(), decimal)
    if isinstance(cell, calamine.CellError):
        return cell.value
    return None if cell is None else str(cell).upper() if isinstance(cell, bool) else str(cell)


def _as_shown(
    book: ZipFile, name: str, rows: Sequence[Sequence[object]]
) -> Iterator[tuple[Place, str]]:
    """The cells that show more than their value: 15%, 00007, and formulas that were never run."""
    index = fromstring(book.read("xl/workbook.xml"))
    keys = {s.get("name"): s.attrib.values() for s in index.iterfind("*/{*}sheet")}[name]
    links = fromstring(book.read("xl/_rels/workbook.xml.rels"))
    path = next(link.attrib["Target"] for link in links if link.get("Id") in keys)
    xml = book.read(path[1:] if path.startswith("/") else f"xl/{path}").decode()
    formulas = re.findall(_FORMULA, xml) if "</f>" in xml else []
    # Some programs store 0 for every formula, and ask for a calculation on loading.
    is_pending = index.find("{*}calcPr[@fullCalcOnLoad]") is not None
    has_only_zeros = is_pending and all(value == "0" for *_, value in formulas)
    for letters, number, formula, value in formulas:
        if has_only_zeros or not value:
            yield _place(letters, number), f"={formula}"
    forms = _number_formats(book)
    styled = re.findall(rf'{_CELL}[^>]*\bs="({"|".join(forms)})"', xml) if forms else []
    for letters, number, style in styled:
        (row, column), form = _place(letters, number), forms[style]
        cell = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if isinstance(cell, float) and "%" in form:
            yield (row, column), f"{100 * cell:.15g}%"
        elif isinstance(cell, float) and cell.is_integer():
            yield (row, column), f"{cell:0{len(form)}.0f}"


def _number_formats(book: ZipFile) -> dict[str, str]:
    """The format of each style that shows a percentage or leading zeros."""
    styles = fromstring(book.read("xl/styles.xml"))
    forms = {"9": "0%", "10": "0.00%"}
    for form in styles.iterfind("{*}numFmts/*"):
        forms[form.attrib["numFmtId"]] = re.sub(r'"[^"]*"|[\\_*].', "", form.attrib["formatCode"])
    used = (forms.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(n): form for n, form in enumerate(used) if re.search(r"%|^00+$", form)}


def _place(letters: str, number: str) -> Place:
    column = sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(letters)))
    return int(number) - 1, column - 1


if __name__ == "__main__":
    sys.stdout.write(json.dumps(main(*json.loads(sys.argv[1]))))

"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), −3, $5, 15%."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.tables.cells import Ambiguous, Cells, Unreadable, first_where

_OTHER = {".": ",", ",": "."}
_SYMBOL = re.compile(r"R\$|[$€£¥₹%]")
_THOUSANDS_OR_FRACTION = r"^[+-]?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"


def _pattern(decimal: str) -> str:
    mark, gap = re.escape(decimal), f"[{_OTHER[decimal]} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    return rf"^[+-]?((({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in _OTHER}
_ANY = re.compile("|".join(_PATTERNS.values()))


def is_number(cell: str) -> bool:
    return bool(_ANY.match(_SYMBOL.sub("", re.sub(r"\s", " ", cell)).strip("()−- ")))


@dataclass(frozen=True)
class Numerals:
    """A column of numbers whose decimal mark may still be open."""

    cells: Cells
    marks: tuple[str, ...]  # The decimal marks under which every cell is a number.
    telling: str | None  # The first cell that holds a point or a comma.

    @property
    def proven_mark(self) -> str | None:
        return self.marks[0] if len(self.marks) == 1 and self.telling else None

    def read(self, likely_mark: str | None) -> Cells:
        """The numbers. `likely_mark` decides only where the column itself cannot."""
        mark = self.marks[0] if len(self.marks) == 1 or not self.telling else likely_mark
        if mark is None:
            cell = str(self.telling)
            readings = {m: cell.replace(_OTHER[m], "").replace(m, ".") for m in self.marks}
            raise Ambiguous(cell, "decimal", readings)
        cells = self.cells
        if mark == "." and (plain := _cast(cells)) is not None:
            return plain
        cells = pc.replace_substring_regex(cells, f"[{_OTHER[mark]} '’+]", "")
        return _cast(pc.replace_substring(cells, mark, "."))


def numerals(cells: Cells, decimal: str | None) -> Numerals:
    """Check that all cells are numbers under one decimal mark, or raise `Unreadable`."""
    try:
        return _check(cells, decimal)
    except Unreadable as error:
        if not is_number(error.cell) and error.cell.isascii():
            raise
    tidy = _tidied(cells)
    try:
        return _check(tidy, decimal)
    except Unreadable as error:
        raise Unreadable(str(first_where(cells, pc.equal(tidy, error.cell)))) from None


def could_be_thousands(cell: str) -> bool:
    return bool(re.match(_THOUSANDS_OR_FRACTION, cell))


def _check(cells: Cells, decimal: str | None) -> Numerals:
    fits = {
        mark: pc.match_substring_regex(cells, _PATTERNS[mark]) for mark in decimal or tuple(_OTHER)
    }
    marks = tuple(mark for mark, fit in fits.items() if pc.all(fit).as_py())
    if not marks:
        best = max(fits.values(), key=lambda fit: pc.sum(fit).as_py())
        raise Unreadable(str(first_where(cells, pc.invert(best))))
    marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    return Numerals(cells, marks, first_where(cells, marked))


def _tidied(cells: Cells) -> Cells:
    """Plain digits, spaces and minus signs, without the column's one currency or percent sign."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    if symbol := _SYMBOL.search(first_where(cells, pc.is_valid(cells)) or ""):
        cells = pc.replace_substring_regex(cells, rf" ?{re.escape(symbol[0])} ?", "")
    return pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*\d)-)$", r"-\1\2")


def _cast(cells: Cells) -> Cells | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:100].cast(kind)  # A cast that fails is slow: find out on a few cells.
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None

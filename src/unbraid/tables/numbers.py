"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), −3, $5, 15%, 12 kg."""

import re
import unicodedata
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.tables.cells import Ambiguous, Cells, Unreadable, cast_to_first, first_where

UNIT = r"(?:°[CF]?|[kMmcµμn]?(?:g|m|s|l|L|W|Wh|V|Hz|Pa|mol)|h|min|lbs?|ft|years?|days?)(?:/\w+)?"

_OTHER = {".": ",", ",": "."}
_SYMBOL = re.compile(rf"R\$|[$€£¥₹%]| {UNIT}$")


def _pattern(decimal: str) -> str:
    mark, gap = re.escape(decimal), f"[{_OTHER[decimal]} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    return rf"^[+-]?((({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in _OTHER}
_EITHER = re.compile("|".join(_PATTERNS.values()))


def is_number(cell: str) -> bool:
    bare = _SYMBOL.sub("", unicodedata.normalize("NFKC", cell[:400])).strip("()−- ")
    return bool(_EITHER.match(bare))


def proves_mark(cell: str, mark: str) -> bool:
    """Whether this cell is a number only if `mark` is the decimal mark, as 0.5 is and 1.500 not."""
    return bool(re.match(_PATTERNS[mark], cell)) and not re.match(_PATTERNS[_OTHER[mark]], cell)


@dataclass(frozen=True)
class Numerals:
    """A column of numbers whose decimal mark may still be open."""

    cells: Cells  # Text, or the numbers if they are already known.
    marks: tuple[str, ...]  # The decimal marks under which every cell is a number.
    telling: str | None  # A cell that holds a point or a comma.

    @property
    def proven_mark(self) -> str | None:
        return self.marks[0] if len(self.marks) == 1 and self.telling else None

    def read(self, likely_mark: str | None) -> Cells:
        """The numbers. `likely_mark` decides only where the column itself cannot."""
        if self.cells.type != pa.string():
            return self.cells
        mark = self.marks[0] if len(self.marks) == 1 or not self.telling else likely_mark
        if mark is None:
            cell = str(self.telling)
            readings = {m: cell.replace(_OTHER[m], "").replace(m, ".") for m in self.marks}
            raise Ambiguous(cell, "decimal", readings)
        return _plain(pc.replace_substring_regex(self.cells, f"[{_OTHER[mark]} '’+]", ""), mark)


def numerals(cells: Cells, decimal: str | None) -> Numerals:
    """Check that all cells are numbers under one decimal mark, or raise `Unreadable`."""
    marks = (decimal,) if decimal else tuple(_OTHER)
    first = cells[:100].drop_null().to_pylist()
    for mark in marks:  # The usual case, quickly: plain numbers, whose first few show their mark.
        proof = next((cell for cell in first if proves_mark(cell, mark)), None)
        values = _plain(cells, mark) if proof or all(map(str.isdigit, first)) else None
        if values is not None and (proof or values.type == pa.int64()):
            return Numerals(values, (mark,), proof)
    try:
        return _checked(cells, marks)
    except Unreadable as error:
        if not is_number(error.cell):
            raise
    tidy = _tidied(cells)
    try:
        return _checked(tidy, marks)
    except Unreadable as error:
        raise Unreadable(str(first_where(cells, pc.equal(tidy, error.cell)))) from None


def _plain(cells: Cells, mark: str) -> Cells | None:
    """The numbers, if they are written with nothing but this decimal mark."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    return cast_to_first(cells, pa.int64(), pa.float64())


def _checked(cells: Cells, marks: tuple[str, ...]) -> Numerals:
    fits = {mark: pc.match_substring_regex(cells, _PATTERNS[mark]) for mark in marks}
    marks = tuple(mark for mark, fit in fits.items() if pc.all(fit).as_py())
    if not marks:
        best = max(fits.values(), key=lambda fit: pc.sum(fit).as_py())
        raise Unreadable(str(first_where(cells, pc.invert(best))))
    marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    return Numerals(cells, marks, first_where(cells, marked))


def _tidied(cells: Cells) -> Cells:
    """Plain digits, spaces and minus signs, without the column's one currency or unit."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    if symbol := _SYMBOL.search(first_where(cells, pc.is_valid(cells)) or ""):
        cells = pc.replace_substring_regex(cells, rf" ?\Q{symbol[0]}\E ?", "")
    return pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*\d)-)$", r"-\1\2")

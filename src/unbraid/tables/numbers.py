"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), −3, $5, 15%, 12 kg, <0.5."""

import re
import unicodedata
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.arrays import SIGN
from unbraid.tables.cells import Cells, Unreadable, cast_to_first, filled, first_where, null_where

UNIT = (
    r"(?:°[CF]?|[kMGdmcµμun]?(?:g|m|s|l|L|W|Wh|V|Hz|Pa|mol|mHg|bar|cal)|h|min|lbs?|ft|pp[mb]|bpm"
    r"|years?|days?)[23²³]?(?:/\w+)?"
)
OTHER_MARK = {".": ",", ",": "."}

_SHAPE = str.maketrans("456789", "333333")  # Cells that differ only so are read alike.
_SYMBOL = re.compile(rf"R\$|[$€£¥₹%]| {UNIT}$")


def _pattern(decimal: str) -> str:
    mark, gap = re.escape(decimal), f"[{OTHER_MARK[decimal]} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    return rf"^[+-]?((({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in OTHER_MARK}


def marks_of(cell: str) -> str:
    """The decimal marks under which this is a number: "." for 0.5, ".," for 1.500, "" for text."""
    return _marks_of_shape(cell[:400].translate(_SHAPE))


@lru_cache(1024)
def _marks_of_shape(cell: str) -> str:
    bare = _SYMBOL.sub("", unicodedata.normalize("NFKC", SIGN.sub("", cell))).strip("()−- ")
    return "".join(mark for mark, number in _NUMBER.items() if number.match(bare))


def symbol_of(cell: str) -> str:
    """The currency, % or unit beside this number, if any."""
    return match[0] if (match := _SYMBOL.search(unicodedata.normalize("NFKC", cell[:400]))) else ""


def read_numbers(cells: Cells, mark: str, symbol: str) -> Cells:
    """The numbers under this decimal mark; the other separates thousands. Raises `Unreadable`."""
    if (numbers := plain_numbers(cells, mark)) is not None:
        return numbers
    if (numbers := plain_numbers(cells := filled(cells), mark)) is not None:
        return numbers
    tidy = _tidied(cells, symbol)
    if odd := first_where(cells, pc.invert(pc.match_substring_regex(tidy, _NUMBER[mark].pattern))):
        raise Unreadable(odd)
    return plain_numbers(pc.replace_substring_regex(tidy, f"[{OTHER_MARK[mark]} '’+]", ""), mark)


def first_censored(cells: Cells) -> str | None:
    """The first cell like <0.5 among numbers, if there is one."""
    if cast_to_first(cells, pa.float64()) is not None:  # Far quicker than the search.
        return None
    return first_where(cells, pc.match_substring_regex(cells, SIGN.pattern))


def with_signs(numbers: Cells, cells: Cells) -> Cells:
    """The numbers as plain text, each after the < or > that its cell has."""
    signs = pc.replace_substring_regex(cells, rf"(?s){SIGN.pattern}.*|^.*", r"\1")
    return pc.binary_join_element_wise(signs, numbers.cast(pa.string()), "")


def plain_numbers(cells: Cells, mark: str) -> Cells | None:
    """The numbers, if they are written with nothing but this decimal mark."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    numbers = cast_to_first(cells, pa.int64(), pa.float64())
    return None if numbers is None else null_where(numbers, pc.is_nan(numbers))


def _tidied(cells: Cells, symbol: str) -> Cells:
    """Plain digits, spaces and minus signs, without < or > or the one currency or unit."""
    cells = pc.replace_substring_regex(cells, SIGN.pattern, "")
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    if symbol:
        cells = pc.replace_substring_regex(cells, rf" ?\Q{symbol}\E ?", "")
    return pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*\d)-)$", r"-\1\2")

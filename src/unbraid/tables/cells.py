"""Columns of text, as every format hands them over."""

import json
from collections.abc import Sequence
from contextlib import suppress
from mmap import mmap
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.ChunkedArray
Content = bytes | mmap  # A file, in memory or mapped into it.

# Missing in any column. The second set could be names, so it counts only among numbers and dates.
BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N")
PLACEHOLDERS = (
    *("na", "n.a.", "n/a", "nan", "none", "null", "nil", "missing", "-", "--", "–", "—", ".", ".."),
    *("?", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv"),
)


class Unreadable(Exception):
    """A cell that is not of its column's kind."""

    def __init__(self, cell: str) -> None:
        self.cell = cell


class Ambiguous(Exception):
    """A cell that can be read in two ways, and the values of the option that would settle it."""

    def __init__(self, cell: str, option: str, readings: dict[str, str]) -> None:
        self.cell, self.option, self.readings = cell, option, readings


def without(cells: Cells, spellings: Sequence[str], *, any_case: bool = False) -> Cells:
    """`cells`, with these spellings as missing values."""
    found = pc.is_in(pc.ascii_lower(cells) if any_case else cells, pa.array(spellings))
    return pc.if_else(found, None, cells) if pc.any(found).as_py() else cells


def first_where(cells: Cells, mask: Cells) -> str | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else str(cells[row].as_py())


def cast_to_first(cells: Cells, *kinds: pa.DataType) -> Cells | None:
    """`cells` as the first of these types that Arrow can parse them all to."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # A cast that fails is slow, so find out on a few.
            return cells.cast(kind)
    return None


def from_values(values: Sequence[Any]) -> pa.Array:
    """A column from JSON values: of their own type if they share one, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({int}, {bool}, {float}, {int, float}):
        try:
            return pa.array(values, pa.float64() if float in kinds else None)
        except (OverflowError, pa.ArrowInvalid):  # Whole numbers past 64 bits.
            pass
    texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pa.array(texts, pa.string())

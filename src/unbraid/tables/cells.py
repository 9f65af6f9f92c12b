"""Cells as they were written, as every format hands them over."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from mmap import mmap
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.ChunkedArray
Content = bytes | mmap  # A file, in memory or mapped into it.
Origin = Literal["commas", "semicolons", "text", "workbook", "json", "parquet"]

# What stands for a missing value. The second set could be names, so not among text.
BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N")
PLACEHOLDERS = (
    *("na", "n.a.", "n/a", "nan", "none", "null", "nil", "missing", "-", "--", "–", "—", ".", ".."),
    *("?", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv"),
)
MISSING = {*BLANKS, *(case(p) for p in PLACEHOLDERS for case in (str.lower, str.upper, str.title))}


@dataclass(frozen=True)
class Grid:
    """A file's table, and in `notes` what was guessed or left out on the way to it."""

    table: pa.Table
    origin: Origin
    notes: list[str] = field(default_factory=list)
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)


@dataclass
class Unreadable(Exception):
    """A cell that is not of its column's kind."""

    cell: str
    reason: str = ""


@dataclass
class Ambiguous(Exception):
    """A cell that can be read in two ways, and the values of the option that would settle it."""

    cell: str
    option: str
    readings: dict[str, str]


def filled(cells: Cells) -> Cells:
    """Cells meant as numbers or dates: trimmed, and null wherever they say "missing"."""
    cells = pc.utf8_trim_whitespace(cells)
    return null_where(cells, pc.is_in(cells, pa.array(MISSING)))


def is_ascii(cells: Cells) -> bool:
    if pa.types.is_dictionary(cells.type):
        cells = cells.unique().dictionary
    return cells.type != pa.string() or pc.all(pc.string_is_ascii(cells)).as_py() is not False


def null_where(cells: Cells, mask: Cells) -> Cells:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells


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
        with suppress(OverflowError, pa.ArrowInvalid):  # Whole numbers that would lose digits.
            return pa.array(values, pa.float64() if float in kinds else None, from_pandas=True)
    texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pa.array(texts, pa.string())

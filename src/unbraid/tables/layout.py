"""Where the table lies in a sheet of cells: its header, its first row, and what follows it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.tables.cells import BLANKS, PLACEHOLDERS
from unbraid.tables.dates import is_date
from unbraid.tables.numbers import UNIT, is_number

Row = list[str]

_PROBE = 20  # The last rows of the sample say which columns hold numbers or dates.
_MOST_TOTALS = 5
_UNIT = re.compile(rf"[(\[](?![\d$€£]).*[)\]]|[-%]|{UNIT}")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?|average:?|mean:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: Row  # Blank where a column has no name.
    start: int  # The first row of data.
    notes: list[str]


def is_remark(row: Row) -> bool:
    """Whether a row is empty, or a comment with nothing beside it."""
    return not "".join(row).strip() or (len(row) == 1 and row[0].startswith("# "))


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if not is_remark(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def find_layout(rows: list[Row], header_row: int | None) -> Layout:
    """The layout of a sheet that starts with `rows`."""
    rows = [[cell.strip() for cell in row] for row in rows]
    header = _find_header(rows) if header_row is None else header_row - 1
    if not 0 <= header < len(rows):
        width = usual_width(rows)[0]
        start = next((n for n, row in enumerate(rows) if len(row) >= width), 0)
        note = "The file has no header, so its columns are named column1, column2 and so on."
        return Layout([""] * width, start, [note])
    names, start, notes = rows[header], header + 1, []
    names[:1] = [name.removeprefix("# ") for name in names[:1]]  # As numpy writes a header.
    if any(map(any, rows[:header])):
        notes.append(f"The column names were taken from row {header + 1}.")
    if start < len(rows) and _is_units(rows[start]):
        start += 1
        notes.append("The row of units below the column names was left out.")
    body = [row for row in rows[start:] if not is_remark(row)]
    width = usual_width(body)[0]
    if width == len(names) + 1 and _has_row_names(body, width):
        names = ["", *names]
        notes.append("The header is a cell short, so the first column was taken as row names.")
    elif not any(cell for row in body for cell in row[len(names) :]):
        names = names + [""] * (width - len(names))
    return Layout(names, start, notes)


def trimmed(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """Without closing rows of totals, or unnamed columns that are empty or count the rows."""
    notes: list[str] = []
    while len(notes) < _MOST_TOTALS and (label := _totals_label(table)):
        table = table.slice(0, table.num_rows - 1)
        notes.append(f"The row {label!r} at the end was left out.")
    has_header = any(table.column_names)
    keep = [
        n
        for n, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True))
        if name or not (_is_empty(cells) or (n == 0 and has_header and _is_count(cells[:100])))
    ]
    return table.select(keep), notes


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_word(cell: str) -> bool:
    return cell not in BLANKS and cell.lower() not in PLACEHOLDERS and not _is_value(cell)


def _is_units(row: Row) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row if cell)


def _find_header(rows: list[Row]) -> int:
    """The row above the data with the most words over columns of values; -1 if there is none."""
    filled = {n: row for n, row in enumerate(rows) if not is_remark(row)}
    last = list(filled.values())[-_PROBE:]
    values = Counter(c for row in last for c, cell in enumerate(row) if _is_value(cell))
    words = Counter(c for row in last for c, cell in enumerate(row) if _is_word(cell))
    columns = [c for c in values if values[c] >= words[c]]
    if not columns:
        return max(filled, key=lambda n: sum(map(bool, filled[n])), default=-1)
    width = usual_width(last)[0]
    scores: dict[int, tuple[int, ...]] = {}
    for n, row in filled.items():
        aligned = ["", *row] if len(row) == width - 1 else row
        over = [aligned[c] for c in columns if c < len(aligned)]
        named = sum(map(_is_word, over)) + _count_years(row)
        is_full = 2 * sum(map(bool, row)) > width
        is_named = any(score[1] >= len(columns) for score in scores.values())
        values_needed = 1 if is_named else len(columns)
        if not named and len(row) >= width and sum(map(_is_value, over)) >= values_needed:
            break
        if named and (is_full or sum(map(bool, row)) >= len(columns)):
            quantities = sum(bool(re.search(r"(^|[\s<>~])\d", cell)) for cell in over)
            scores[n] = (not _is_units(row), named, sum(map(bool, row)), -quantities, n)
    return max(scores, key=scores.__getitem__, default=-1)


def _count_years(row: Row) -> int:
    """How many cells are consecutive years, which name the columns of a wide table."""
    years = [int(cell) for cell in row if re.fullmatch(r"(19|20)\d\d", cell)]
    in_order = len(years) > 1 and all(b == a + 1 for a, b in pairwise(years))
    return len(years) if in_order and len(years) == sum(map(_is_value, row)) else 0


def _has_row_names(body: list[Row], width: int) -> bool:
    """R's write.table gives each row a name, and the header no cell for them."""
    if any(len(row) != width for row in body):
        return False
    names, *_, last = columns = list(zip(*body, strict=True))
    is_whole = [all(re.fullmatch(r"-?\d+", cell) for cell in cells) for cells in columns]
    could_be_split = (True, True) in pairwise(is_whole)  # As 1,234 is, without its quotes.
    return any(last) and len(set(names)) == len(names) and (_is_count(names) or not could_be_split)


def _totals_label(table: pa.Table) -> str | None:
    for cells in table.columns if table.num_rows else ():
        if label := str(cells[-1].as_py() or "").strip():
            is_total = _TOTAL.fullmatch(label) and pc.index(cells, cells[-1]).as_py()
            return label if is_total == len(cells) - 1 > 0 else None
    return None


def _is_empty(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(cells.type):
        return bool(cells.null_count == len(cells))
    return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py()


def _is_count(cells: Sequence[object]) -> bool:
    first = [str(cell).strip() for cell in cells]
    return any(first == [str(start + n) for n in range(len(first))] for start in (0, 1))

"""Where the table lies in a sheet of cells: its header, its first row, and what follows it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import listed
from unbraid.tables.cells import MISSING, Grid, Origin, first_where
from unbraid.tables.dates import day_of
from unbraid.tables.numbers import UNIT, marks_of
from unbraid.tables.options import MAX_HEADER_ROW

Row = list[str]

HEAD_ROWS = MAX_HEADER_ROW + 50  # The rows that show the layout.

_PROBE = 20  # The last of them say which columns hold numbers or dates.
_MOST_CLOSING = 30
_SEARCHED_ROWS = 10_000  # For totals that do not close the table.
_UNIT = re.compile(rf"[(\[](?![\d$€£]).*[)\]]|[-%]|{UNIT}")
_WHOLE, _YEAR = re.compile(r"\d{1,9}"), re.compile(r"(1[89]|20)\d\d")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum(me)?|gesamt|average|mean)( \(.*\))?:?")
_SUBTOTAL = r"(?i)^\s*(sub-?|grand )?totals?\b"
_STATISTIC = re.compile(r"(?i)(median|min(imum)?|max(imum)?|sd|se|std.*|count|n):?")
_FOOTNOTE = re.compile(r"[#*]|.*: |(\S+ ){3}")


@dataclass(frozen=True)
class Layout:
    names: Row  # Blank where a column has no name.
    start: int  # The first row of data.
    notes: list[str]

    def grid(self, body: pa.Table, origin: Origin) -> Grid:
        """The table in `body`, the rows from `start` on, less closing rows and empty margins."""
        end, closing = _find_end(body)
        table = body.slice(0, end).rename_columns(self.names)
        table = table.select([n for n, name in enumerate(self.names) if name or _is_used(table[n])])
        notes = self.notes + [f"Left out below the table: {listed(closing)}."] * bool(closing)
        for labels in table.slice(0, _SEARCHED_ROWS).columns[:1]:
            if label := first_where(labels, pc.match_substring_regex(labels, _SUBTOTAL)):
                notes.append(f"The row {label[:60]!r} was kept. If it is a total, delete it.")
        return Grid(table, origin, notes)


def is_remark(row: Row) -> bool:
    """Whether a row is empty, or a comment with nothing beside it."""
    return not "".join(row).strip() or (len(row) == 1 and row[0].startswith("# "))


def is_value(cell: str) -> bool:
    return bool(cell) and bool(marks_of(cell) or day_of(cell) or cell[0] == "=")


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if not is_remark(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def find_layout(rows: list[Row], header_row: int | None) -> Layout:
    """The layout of a sheet that starts with `rows`."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = {n: row for n, row in enumerate(rows) if not is_remark(row)}
    last = list(filled.values())[-_PROBE:]
    columns = _value_columns(last)
    header = _find_header(filled, columns, last) if header_row is None else header_row - 1
    if not 0 <= header < len(rows):
        width = usual_width(rows)[0]
        start = next((n for n, row in filled.items() if len(row) >= width), 0)
        note = "The file has no header, so its columns are named column1, column2 and so on."
        above = [f"What lies above row {start + 1} was left out."] * any(map(any, rows[:start]))
        return Layout([""] * width, start, [note, *above])
    names, start, notes = rows[header], header + 1, []
    names[:1] = [name.removeprefix("# ") for name in names[:1]]  # As numpy writes a header.
    if any(map(any, rows[:header])):
        notes.append(f"The column names were taken from row {header + 1}.")
    if start < len(rows) and _continues_header(rows[start], rows[start + 1 :], columns):
        notes.append(f"Left out below the column names: {listed([*filter(None, rows[start])])}.")
        start += 1
    body = [row for n, row in filled.items() if n >= start]
    width = usual_width(body)[0]
    if width == len(names) + 1 and _has_row_names(body, width):
        names = ["", *names]
        notes.append("The header is a cell short, so the first column was taken as row names.")
    elif not any(cell for row in body for cell in row[len(names) :]):
        names = names + [""] * (width - len(names))
    return Layout(names, start, notes)


def _is_word(cell: str) -> bool:
    return cell not in MISSING and not is_value(cell)


def _is_quantity(cell: str) -> bool:
    return bool(re.search(r"(^|[\s<>~≤≥])\d", cell))


def _is_units(row: Row) -> bool:
    """Whether all its cells are units, or half are units that would hardly be a column's name."""
    cells = list(filter(None, row))
    units = list(filter(_UNIT.fullmatch, cells))
    return units == cells or 2 * sum(unit not in ("year", "day") for unit in units) >= len(cells)


def _value_columns(rows: list[Row]) -> list[int]:
    values = Counter(c for row in rows for c, cell in enumerate(row) if is_value(cell))
    words = Counter(c for row in rows for c, cell in enumerate(row) if _is_word(cell))
    return [c for c in values if values[c] >= words[c]]


def _find_header(filled: dict[int, Row], columns: list[int], last: list[Row]) -> int:
    """The row above the data with the most names over columns of values; -1 if there is none."""
    if not columns:
        return max(filled, key=lambda n: sum(map(bool, filled[n])), default=-1)
    width = usual_width(last)[0]
    scores: dict[int, tuple[int, ...]] = {}
    for n, row in filled.items():
        aligned = ["", *row] if len(row) == width - 1 else row
        over = [aligned[c] for c in columns if c < len(aligned)]
        is_named = any(score[1] >= len(columns) for score in scores.values())
        named = sum(map(_is_word, over)) + (0 if is_named else _count_numbered(row, last))
        is_data = len(row) >= width and sum(map(is_value, over)) >= (is_named or len(columns))
        if is_data and not named:
            break
        size = sum(map(bool, row))
        if named and (2 * (size + (not row[0])) > width or size >= len(columns)):
            quantities = sum(map(_is_quantity, over))
            scores[n] = (not _is_units(over), named, size, len(set(over)), -quantities, n)
    return max(scores, key=scores.__getitem__, default=-1)


def _count_numbered(row: Row, last: list[Row]) -> int:
    """How many cells name their columns by years, or by steps such as 400, 450, 500."""
    places = [c for c, cell in enumerate(row) if is_value(cell)]
    cells = [row[c] for c in places]
    if len(cells) < 2 or not all(map(_WHOLE.fullmatch, cells)):
        return 0
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    is_scale = len(cells) > 2 and len(steps) == 1
    below = [other[c] for other in last if other is not row for c in places if c < len(other)]
    form = _YEAR if all(map(_YEAR.fullmatch, cells)) else _WHOLE if is_scale else None
    is_unlike = form and 2 * len([*filter(form.fullmatch, below)]) < len(below)
    return len(cells) if is_unlike and min(steps) * max(steps) > 0 else 0


def _continues_header(row: Row, below: list[Row], columns: list[int]) -> bool:
    """Whether this row gives units or the like: words over the values, and none of them data."""
    over = {c: row[c] for c in columns if c < len(row) and row[c]}
    if any(map(is_value, row)) or not any(map(_is_word, over.values())):
        return False
    recurs = any(other[c : c + 1] == [cell] for other in below for c, cell in over.items())
    is_unlike = len(over) > 1 and not recurs and not any(map(_is_quantity, over.values()))
    return is_unlike or _is_units(list(over.values()))


def _has_row_names(body: list[Row], width: int) -> bool:
    """R's write.table gives each row a name, and the header no cell for them."""
    if any(len(row) != width for row in body):
        return False
    names, *_, last = columns = list(zip(*body, strict=True))
    is_whole = [all(re.fullmatch(r"-?\d+", cell) for cell in cells) for cells in columns]
    could_be_split = (True, True) in pairwise(is_whole)  # As 1,234 is, without its quotes.
    is_count = all(name == str(n) for n, name in enumerate(names, names[0] != "0"))
    return any(last) and len(set(names)) == len(names) and (is_count or not could_be_split)


def _find_end(body: pa.Table) -> tuple[int, list[str]]:
    """The number of rows above any totals and footnotes, and the first cell of each of those."""
    end = body.num_rows
    if all(body.shape) and not any(cells[-1].is_valid for cells in body.columns):
        used = pc.indices_nonzero(reduce(pc.or_, map(pc.is_valid, body.columns)))
        end = used[-1].as_py() + 1 if len(used) else 0
    first = max(end - _MOST_CLOSING, 0)
    tail = zip(*(cells[first:end].to_pylist() for cells in body.columns), strict=True)
    rows = [[cell.strip() for cell in row if cell and cell.strip()] for row in tail]
    cut, is_bound = len(rows), False  # `is_bound`: a row below is left out only if a total is.
    for n in range(len(rows) - 1, -1, -1):
        label, *rest = rows[n] or [""]
        is_apart = n > 0 and not rows[n - 1]
        if _TOTAL.fullmatch(label) and n and not any(row[:1] == [label] for row in rows[:n]):
            cut, is_bound = n, False
        elif not label or (not rest and _is_word(label) and (is_apart or _FOOTNOTE.match(label))):
            cut = cut if is_bound else n
        elif not any(map(marks_of, rows[n])) or _STATISTIC.fullmatch(label):
            is_bound = True
        else:
            break
    return first + cut, [row[0] for row in rows[cut:] if row]


def _is_used(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py())

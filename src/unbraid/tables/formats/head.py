"""What the first lines of a CSV file show: its delimiter, its layout and its plain numbers."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from unbraid.errors import LimitError
from unbraid.tables.cells import BLANKS, Content
from unbraid.tables.layout import Layout, Row, find_layout, is_remark, usual_width
from unbraid.tables.numbers import is_number, proves_mark
from unbraid.tables.options import MAX_HEADER_ROW, Limits, ReadOptions

# In order of preference: in "1,5;2,5" the commas are decimal marks.
_DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_LONGEST_LINE = 1 << 20
_HEAD_LINES = MAX_HEADER_ROW + 50
_WHOLE = re.compile(r"-?\d{1,18}")
_PLAIN = {mark: re.compile(rf"-?(\d{{1,18}}|\d*[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class Head:
    delimiter: str
    layout: Layout
    offset: int  # The byte at which the rows of data start.
    columns: list[list[str]]  # The filled cells of each column.
    is_regular: bool  # Whether Arrow could parse these lines.

    def proven_marks(self) -> set[str]:
        return {mark for mark in ".," for cells in self.columns if _proves(cells, mark)}

    def number_types(self, decimal: str | None) -> tuple[str, list[tuple[pa.DataType, ...]]]:
        """A decimal mark, and column types to try in turn. The last, all text, always works."""
        mark = decimal or ("," if self.proven_marks() == {","} else ".")
        has_commas = any("," in c and is_number(c) for cells in self.columns for c in cells)
        is_sure = decimal or not (has_commas or self.delimiter == ";")

        def kind(cells: list[str], whole: pa.DataType) -> pa.DataType:
            if cells and all(map(_WHOLE.fullmatch, cells)):
                return whole if is_sure and max(map(len, cells)) < 16 else pa.int64()
            is_plain = is_sure and cells and all(map(_PLAIN[mark].fullmatch, cells))
            return pa.float64() if is_plain or _proves(cells, mark) else pa.string()

        attempts = [
            tuple(kind(cells, whole) for cells in self.columns)
            for whole in (pa.int64(), pa.float64())
        ]
        return mark, list(dict.fromkeys([*attempts, (pa.string(),) * len(self.columns)]))


def read_head(data: Content, options: ReadOptions, limits: Limits) -> Head:
    lines, sizes = [], []
    for line in islice(read_lines(data, "surrogateescape"), _HEAD_LINES):
        raw = line.encode(errors="surrogateescape")
        lines.append(raw.decode(errors="replace"))
        sizes.append(len(raw))
        if sum(sizes) > _LONGEST_LINE:
            break
    delimiter = _DELIMITERS.get(options.delimiter or "")
    if lines and (hint := re.match(r'"?sep=([,;|\t])', lines[0], re.IGNORECASE)):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    delimiter = delimiter or _find_delimiter(lines)
    rows = _split(lines, delimiter)
    limits.check_shape(0, max(map(len, rows), default=0))
    layout = find_layout(rows, options.header_row)
    body = [row for row in rows[layout.start :] if row and len(row) == len(layout.names)]
    columns = [[cell for cell in cells if cell not in BLANKS] for cells in zip(*body, strict=True)]
    is_regular = bool(body) and len(rows) == len(lines) and f'{delimiter} "' not in "".join(lines)
    return Head(delimiter, layout, sum(sizes[: layout.start]), columns, is_regular)


def read_lines(data: Content, errors: str = "replace") -> Iterator[str]:
    text = io.TextIOWrapper(pa.BufferReader(data), "utf-8", errors, newline="")
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            message = f"A line of the file is longer than {_LONGEST_LINE:,} characters."
            raise LimitError("too_large", message, "Put each row on a line of its own.")
        yield line


def _proves(cells: list[str], mark: str) -> bool:
    return all(map(_PLAIN[mark].fullmatch, cells)) and any(proves_mark(c, mark) for c in cells)


def _split(lines: list[str], delimiter: str) -> list[Row]:
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that splits the most rows alike."""
    first, *below = [line.strip() for line in lines if not is_remark([line])] or [""]
    is_one_name = not re.search(r"[,;|\t]|^[-\d\s.]+$", first)
    if is_one_name and all(is_number(line) for line in below if re.search(r"\d", line)):
        return "\t"  # A single column, even if its numbers hold commas.
    shares: dict[str, float] = {}
    for delimiter in _DELIMITERS.values():
        with suppress(csv.Error):
            width, share = usual_width(_split(lines, delimiter))
            is_last_resort = not shares and " " in first and share > 0.7
            if width > 1 and (delimiter != " " or is_last_resort):
                shares[delimiter] = share
    return max(shares, key=shares.__getitem__, default=",")

"""Find out how each column is to be read. The cells stay as they were written."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.errors import InputError
from unbraid.tables.cells import (
    BLANKS,
    MISSING,
    Ambiguous,
    Cells,
    Grid,
    Origin,
    Unreadable,
    cast_to_first,
    filled,
    first_where,
    is_ascii,
)
from unbraid.tables.columns import Reading, kind_of, to_names, to_values
from unbraid.tables.dates import day_of, read_dates
from unbraid.tables.numbers import (
    OTHER_MARK,
    first_censored,
    marks_of,
    plain_numbers,
    read_numbers,
    symbol_of,
)
from unbraid.tables.options import Kind, ReadOptions

_PROBE = 30  # The cells that say whether a column is meant as numbers or dates.
_SPREAD = [n * 0.618034 % 1 for n in range(_PROBE)]  # Even, and in step with no period.
_SAMPLE = 10_000
_CODE = r"^\s*(0\d|\+\d{7}|\d{16,}\s*$)"  # 007, a phone number, or more digits than a float holds.
_JSON_NUMBER = r"^-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?(e[-+]\d+)?$"
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha))(?![a-z])|Date(?![a-z])")
_TIME_NAME = re.compile(r"(?i)(?<![a-z])(day|time|when|month|week)$")
_SERIAL_DAYS = (10_000, 60_000)  # 1927 to 2064, as a spreadsheet counts days.
_DAY_STEPS = {0, 1, 3, 7, 28, 29, 30, 31}  # Between working days, weeks or months.

Found = tuple[Reading, Cells]  # With the column as `columns.typed` would convert it.


def survey(grid: Grid, options: ReadOptions, *, convert: bool = False) -> pa.Table:
    """The table with each column's `Reading`, and with `convert` its values in place of its cells.

    A column that cannot be converted carries its `fault`, which only a fit that uses it meets.
    """
    table = grid.table.rename_columns(_distinct_names(grid.table.column_names))
    probes = list(map(_probe, table.columns))
    open_ones = [p for p, f in zip(probes, table.schema, strict=True) if not Reading.of(f).decimal]
    shown = {marks_of(cell) for probe in open_ones for cell in probe} & {".", ","}

    def surveyed(field: pa.Field, cells: Cells, probe: list[str]) -> tuple[pa.Field, Cells]:
        field, values = _Column(field, cells, probe, options, grid.origin, shown).surveyed()
        return (field.with_type(values.type), values) if convert else (field, cells)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow works without the GIL.
        each = pool.map if table.num_rows > _SAMPLE else map
        fields, columns = zip(*each(surveyed, table.schema, table.columns, probes), strict=True)
    facts = {"notes": grid.notes, "sheet": grid.sheet, "sheets": grid.sheets}
    return pa.table(list(columns), schema=pa.schema(fields, {"file": json.dumps(facts)}))


def survey_values(columns: Mapping[str, pa.Array], options: ReadOptions) -> pa.Table:
    """A table of columns that `from_values` has made."""
    return survey(Grid(pa.table(columns), "json"), options)


@dataclass(frozen=True)
class _Column:
    """A column, with what the user and the rest of the file say about it."""

    field: pa.Field
    cells: Cells
    probe: list[str]
    options: ReadOptions
    origin: Origin
    shown_marks: set[str]  # The decimal marks that the file's numbers prove.

    def surveyed(self) -> tuple[pa.Field, Cells]:
        kind, fault = self._likely_kind(), None
        try:
            reading, values = self._read(kind)
        except (Unreadable, Ambiguous) as trouble:
            reading, values = Reading(has_accents=not is_ascii(self.cells)), filled(self.cells)
            fault = self._fault(trouble, kind)
        note = reading.note
        if kind == "number" and values.type != pa.string() and self._may_be_dates(values):
            note = note or "was read as numbers. If they are dates, save them formatted as dates."
        note = note and f"Column {self.field.name!r} {note}"
        reading = replace(reading, kind=kind, missing=values.null_count, note=note)
        return reading.attach(self.field, fault), values

    def _likely_kind(self) -> Kind:
        probe = self.probe
        if not probe:
            return kind_of(self.field)
        if all(cell.lower() in ("true", "false") for cell in probe):
            return "boolean"
        numbers = sum(bool(marks_of(cell)) or cell[0] == "=" for cell in probe)
        if numbers == len(probe):
            return "date" if self.options.decimal != "." and _are_dates(probe) else "number"
        dates = sum(day_of(cell) is not None for cell in probe)
        if 2 * max(numbers, dates) < len(probe):
            return "text"
        return "date" if dates > numbers else "number"

    def _read(self, kind: Kind) -> Found:
        if self.cells.type != pa.string():
            return Reading(has_accents=not is_ascii(self.cells)), to_values(self.field, self.cells)
        read = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}
        return read.get(kind, self._names)()

    def _names(self) -> Found:
        """NA and its like are missing values, unless the format has its own, or NA is a code."""
        blanks, note = () if self.origin in ("json", "parquet") else BLANKS, None
        are_codes = self.probe and all(re.fullmatch("[A-Z]{2}", cell) for cell in self.probe)
        if blanks and are_codes and 0 < pc.mean(pc.equal(self.cells, "NA")).as_py() < 0.5:
            blanks, note = (), "holds codes of two letters, so NA was read as one of them."
        reading = Reading(blanks=blanks, has_accents=not is_ascii(self.cells), note=note)
        return reading, to_names(self.cells, reading)

    def _booleans(self) -> Found:
        cells = filled(self.cells)
        is_truth = pc.match_substring_regex(cells, "(?i)^(true|false)$")
        if odd := first_where(cells, pc.invert(is_truth)):
            raise Unreadable(odd)
        return Reading(is_literal=True), cells.cast(pa.bool_())

    def _dates(self) -> Found:
        given = self.options
        moments, order, start = read_dates(self.cells, given.date_order, given.first_year)
        note = None
        if marks_of(self.probe[0]):
            note = f"holds digits such as {self.probe[0]!r}, which were read as dates."
        elif start and not given.first_year:
            first, last = pc.min_max(pc.year(moments)).as_py().values()
            note = f"has two-digit years, read as {first} to {last}. If not so, set first_year."
        return Reading(date_order=order, first_year=start, note=note), moments

    def _numbers(self) -> Found:
        mark, numbers, note = self._with_a_mark()
        is_whole = numbers.type == pa.int64()
        reading = Reading("number", mark, symbol_of(self.probe[0]), is_whole=is_whole, note=note)
        if cell := first_censored(self.cells):
            censored = f"holds cells such as {cell!r}. As y, they are read as censored."
            note = f"{note} It {censored}" if note else censored
            return replace(reading, is_censored=True, note=note), filled(self.cells)
        sample = filled(self.cells[:_SAMPLE]).drop_null()
        if mark == "." and self._are_codes(sample, numbers):
            return replace(reading, is_code=True), filled(self.cells)
        spelt_alike = pc.match_substring_regex(sample, _JSON_NUMBER)
        return replace(reading, is_literal=pc.all(spelt_alike).as_py() is True), numbers

    def _under(self, mark: str) -> Cells:
        return read_numbers(self.cells, mark, symbol_of(self.probe[0]))

    def _with_a_mark(self) -> tuple[str, Cells, str | None]:
        """The decimal mark, the numbers under it, and a note if it was a guess."""
        if (whole := cast_to_first(self.cells, pa.int64())) is not None:
            return ".", whole, None
        given = Reading.of(self.field).decimal or self.options.decimal
        votes = Counter(map(marks_of, self.probe))
        mark = given or ("," if votes[","] > votes["."] else ".")
        try:
            numbers = self._under(mark)
        except Unreadable:
            with suppress(Unreadable):
                mark, note = OTHER_MARK[mark], "is numbers only if {!r} is its decimal mark."
                return mark, self._under(mark), given and note.format(mark)
            raise
        return (mark, numbers, None) if given or votes[mark] else self._settled(numbers)

    def _settled(self, numbers: Cells) -> tuple[str, Cells, str | None]:
        """For `numbers` under the decimal point, which may all be like 1.234 or like 1,234."""
        cells = filled(self.cells)
        marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
        if not (cell := first_where(cells, marked)):
            return ".", numbers, None
        own, shown = "." if "." in cell else ",", self.shown_marks
        is_usual = self.origin not in ("semicolons", "workbook") and shown != {","}
        if own == "." and (is_usual or shown == {"."}):
            return ".", numbers, None
        try:
            readings = {".": numbers, ",": self._under(",")}
        except Unreadable:
            return ".", numbers, None
        if shown == {own}:
            return own, readings[own], None
        # Another column's mark is too little: 50.120 beside 8,14 may be a latitude.
        mark = OTHER_MARK[own]
        has_small = not pc.all(marked).as_py()
        spelt = {m: cell.replace(OTHER_MARK[m], "").replace(m, ".") for m in ".,"}
        if shown != {mark} or not (has_small or (self.origin, own) == ("commas", ",")):
            raise Ambiguous(cell, "decimal", spelt)
        note = f"holds {cell!r}, read as {spelt[mark]}. If not so, set decimal."
        return mark, readings[mark], note

    def _are_codes(self, sample: Cells, numbers: Cells) -> bool:
        """Whether these are like 007, or 1.1 beside 1.10, or text by their type."""
        distinct = pc.count_distinct(numbers[:_SAMPLE]).as_py()
        is_code = 2 * distinct <= len(sample) and distinct < pc.count_distinct(sample).as_py()
        is_code |= self.origin == "parquet" and not Reading.of(self.field).decimal
        if "." not in "".join(self.probe):
            is_long = pc.greater(pc.binary_length(self.cells), 15)
            suspects = self.cells.filter(pc.or_(pc.starts_with(self.cells, "0"), is_long))
            found = (pc.match_substring_regex(cells, _CODE) for cells in (sample, suspects))
            is_code |= any(pc.any(matches).as_py() for matches in found)
        return is_code and plain_numbers(filled(self.cells), ".") is not None

    def _may_be_dates(self, numbers: Cells) -> bool:
        """Whether these numbers count days as a spreadsheet does, or spell them, or say so."""
        name, first = self.field.name, numbers[:_PROBE].drop_null().cast(pa.float64(), False)
        if not (days := first.to_pylist()):
            return False
        is_stepping = len(days) == _PROBE and {b - a for a, b in pairwise(days)} <= _DAY_STEPS
        is_serial = _SERIAL_DAYS[0] < min(days) and max(days) < _SERIAL_DAYS[1]
        is_hinted = is_serial and (is_stepping or _TIME_NAME.search(name))
        is_named = _DATE_NAME.search(name) and min(days) > _SERIAL_DAYS[0]
        return bool(is_hinted or is_named) or _are_dates([f"{day:.15g}" for day in days])

    def _fault(self, trouble: Unreadable | Ambiguous, kind: Kind) -> InputError:
        name = self.field.name
        row = pc.index(pc.utf8_trim_whitespace(self.cells), trouble.cell).as_py() + 1
        where = f"Column {name!r} holds {trouble.cell[:40]!r} in row {row}"
        code, option = "not_numeric", None
        if isinstance(trouble, Ambiguous):
            code, option = "ambiguous_column", trouble.option
            message = f"{where}, which is ambiguous: {' or '.join(trouble.readings.values())}."
            choices = " or ".join(f"{key!r} for {text}" for key, text in trouble.readings.items())
            remedy = f"Read the file with the option {option} set to {choices}."
        elif trouble.cell.startswith("="):
            message = f"{where}: its formulas have no stored values."
            remedy = "Open the file in a spreadsheet program, and save it again."
        else:
            message = f"{where}, which {trouble.reason or f'is not a {kind} like the others'}."
            remedy = "Correct the value, or leave it blank to skip the row."
        return InputError(code, message, remedy, field=option, column=name, row=row)


def _distinct_names(names: list[str]) -> list[str]:
    """Repeated names are all numbered, so that asking for one never picks another silently."""
    names = [" ".join(name.split()) or f"column{n}" for n, name in enumerate(names, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]
    return names


def _probe(cells: Cells) -> list[str]:
    """Some cells from all over a column of text, none of them missing."""

    def some(cells: Cells) -> list[str]:
        size = len(cells)
        rows = [int(size * share) for share in _SPREAD] if size > _PROBE else range(size)
        picked = ((cells[row].as_py() or "").strip() for row in rows)
        return [cell for cell in picked if cell not in MISSING]

    if cells.type != pa.string():
        return []
    return probe if 2 * len(probe := some(cells)) > _PROBE else some(filled(cells).drop_null())


def _are_dates(numerals: list[str]) -> bool:
    """Whether these are like 20230601 or 01.2000 too often, and too variously, to be numbers."""
    if not any(re.search(r"(19|20)\d\d", cell) and day_of(cell) for cell in numerals[:4]):
        return False
    days = list(filter(None, map(day_of, numerals)))
    is_plain = len(numerals[0]) >= 8 or any(cell[0] == "0" for cell in numerals)
    return len(days) >= 0.9 * len(numerals) and (is_plain or len({d.month for d in days}) > 2)

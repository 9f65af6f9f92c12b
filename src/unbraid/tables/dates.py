"""Dates and times as people write them: 2024-01-31, 1/31/24 6:30 PM, 31 Jan 2024, 01.2024."""

import re
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.tables.cells import Ambiguous, Cells, Unreadable, cast_to_first, filled, first_where
from unbraid.tables.options import DateOrder

TIMESTAMP = pa.timestamp("us")

Parts = dict[str, str]  # y, m, d and q for a quarter; or a, b and c, whose order is open.

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_ISO = (TIMESTAMP, pa.timestamp("us", "UTC"))
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS_AHEAD = 10  # A two-digit year is rarely further in the future.
_YEARS_APART = 5  # Two-digit years that are this close lie in one run of years.
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: m for m, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:(?:^|[T ,]+)(?P<time>\d{1,2}:\d\d.*))?$"
_PACKED = (r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)?Z?$", r"\1 \2:\3:\4")  # 20240131T0630, and its parts.
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(st|nd|rd|th)\b|\.$")
_PIECES = {
    "Y": r"(?P<y>(?:19|20)\d\d)",
    "y": r"(?P<y>\d{4}|\d\d)",
    "m": r"(?P<m>\d\d?)",
    "d": r"(?P<d>\d\d?)",
    "name": r"\W*(?P<m>[a-z]{3,9})\W*",
    "again": r"(?P=mark) ?",
    "mark": r"(?P<mark>[-/.]) ?",
}
_FORMS = [
    re.compile(re.sub(r"{([A-Za-z]+)}", lambda piece: _PIECES[piece[1]], form))
    for form in (
        r"(?P<y>\d{4}){mark}{m}{again}{d}",
        r"(?P<a>\d\d?){mark}(?P<b>\d\d?){again}(?P<c>\d{4}|\d\d?)",
        r"{Y}(?P<m>0[1-9]|1[0-2])(?P<d>\d\d)?",
        r"(?P<a>\d\d)(?P<b>\d\d)(?P<c>(19|20)\d\d)",
        *(r"(?P<y>\d{4})[-/m](?P<m>\d\d)", r"{Y}\.(?P<m>\d\d)", r"{m}{mark}{Y}"),
        *(r"{Y}\W?q(?P<q>[1-4])", r"q(?P<q>[1-4])\W?{Y}"),
        *(r"{d}{name}{y}", r"{name}{d}\W+{y}", r"(?P<y>\d{4}){name}{d}?", r"{name}{y}"),
    )
]


class Dates(NamedTuple):
    moments: Cells  # In UTC where a cell has an offset.
    order: DateOrder | None = None
    first_year: int | None = None  # The earliest that two digits stand for, if a year has two.


def day_of(cell: str) -> date | None:
    """The day that this cell names in some order of its parts, if it is a date or a time."""
    split = re.match(_DAY_AND_TIME, re.sub(*_PACKED, cell)) if 0 < len(cell) < 50 else None
    if not split or not (parts := _parts(split["day"])) or _time(split["time"] or "") is None:
        return None
    return next(filter(None, (_day(_ordered(parts, order), 2000) for order in _ORDERS)), None)


def read_dates(cells: Cells, order: DateOrder | None, first_year: int | None) -> Dates:
    """Settles what is left open, and raises `Unreadable` or `Ambiguous` where it cannot."""
    iso = cast_to_first(cells, *_ISO) or cast_to_first(cells := filled(cells), *_ISO)
    if iso is not None:
        return Dates(iso.cast(TIMESTAMP))
    distinct = cells.unique().drop_null()
    dates = _read_distinct(distinct, order, first_year)
    return dates._replace(moments=pc.take(dates.moments, pc.index_in(cells, distinct)))


def _read_distinct(cells: pa.Array, order: DateOrder | None, first_year: int | None) -> Dates:
    split = pc.extract_regex(pc.replace_substring_regex(cells, *_PACKED), _DAY_AND_TIME)
    days, times = map(pc.dictionary_encode, split.flatten())
    clock = pa.array(map(_time, times.dictionary.to_pylist()), pa.int64()).take(times.indices)
    written = list(map(_parts, days.dictionary.to_pylist()))
    if not first_year and _lack_years(written):
        raise Unreadable(cells[0].as_py(), "names a month and a day, but no year")
    readings = []
    for each in (order,) if order else _ORDERS if any("a" in p for p in written) else (None,):
        parts = [_ordered(part, each) for part in written]
        short = {int(part["y"]) for part in parts if len(part.get("y", "")) == 2}
        start = (first_year or _first_year(short)) if short else None
        found = pa.array([_day(part, start or 0) for part in parts], pa.date32())
        moments = pc.add(found.cast(TIMESTAMP).take(days.indices), clock.cast(pa.duration("us")))
        readings.append(Dates(moments, each, start))
    best = min(readings, key=lambda dates: dates.moments.null_count)
    if odd := first_where(cells, best.moments.is_null()):
        raise Unreadable(odd)
    readings = [dates for dates in readings if not dates.moments.null_count]
    for other in readings:
        if (row := pc.index(pc.not_equal(other.moments, best.moments), True).as_py()) >= 0:
            spelt = {str(d.order): f"{d.moments[row].as_py():%d %B %Y}" for d in readings}
            raise Ambiguous(cells[row].as_py(), "date_order", spelt)
    return best


def _parts(text: str) -> Parts:
    """Empty if this is no day. A time without a day falls on the first of 1970."""
    text = _ORNAMENTS.sub("", text.lower()) if text else "1970-01"
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def _ordered(parts: Parts, order: str | None) -> Parts:
    if order and "a" in parts:
        return dict(zip(order, (parts["a"], parts["b"], parts["c"]), strict=True))
    return parts


def _day(parts: Parts, first_year: int) -> date | None:
    try:
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year = first_year + (year - first_year) % 100
        month = 3 * int(parts["q"]) - 2 if "q" in parts else _MONTH.get(parts["m"], parts["m"])
        return date(year, int(month), int(parts.get("d", 1))) if year > 1500 else None
    except (KeyError, ValueError):
        return None


def _first_year(years: set[int]) -> int:
    """The start of the latest century that splits no run of these two-digit years."""

    def splits(start: int) -> bool:
        places = [(year - start) % 100 for year in years]
        return min(places) + 100 - max(places) <= _YEARS_APART

    latest = date.today().year + _YEARS_AHEAD - 99
    return next((start for start in range(latest, latest - 100, -1) if not splits(start)), latest)


def _lack_years(days: list[Parts]) -> bool:
    """Whether these are Jan-01, Jan-02 and so on, where the number counts days and not years."""
    if not all(len(day) == 2 and len(day.get("y", "")) == 2 and day["y"] < "32" for day in days):
        return False
    return sum((a["m"] == b["m"]) - (a["y"] == b["y"]) for a, b in pairwise(days)) > 0


def _time(text: str) -> int | None:
    """Microseconds from midnight in UTC."""
    text = re.sub(r"\s|UTC|GMT|:$", "", text.upper()) or "00:00"
    if half := re.fullmatch(r"(0?[1-9]|1[0-2])(:.*)([AP])M", text):
        text = f"{int(half[1]) % 12 + 12 * (half[3] == 'P')}{half[2]}"
    try:
        moment = datetime.fromisoformat(f"1970-01-01T{'0' * (text[1] == ':')}{text}")
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // datetime.resolution

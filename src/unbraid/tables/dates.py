"""Dates and times as people write them: 2024-01-31, 31/01/2024, 1/31/24 6:30 PM, 31 Jan 2024."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from unbraid.tables.cells import Ambiguous, Cells, Unreadable, cast_to_first, first_where
from unbraid.tables.options import DateOrder

TIMESTAMP = pa.timestamp("us")

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:(?:^|[T ,]+)(?P<time>\d{1,2}:\d\d.*))?$"
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b")
_NAMED_MONTHS = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %Y", "%Y %b")


def is_date(cell: str) -> bool:
    parts = re.match(_DAY_AND_TIME, cell)
    if not parts or not 0 < len(cell) < 50 or _time(parts["time"] or "") is None:
        return False
    return any(_day(parts["day"], order) is not None for order in _ORDERS)


def read_dates(cells: Cells, order: DateOrder | None) -> Cells:
    """Timestamps, in UTC where a cell has an offset. Raises `Unreadable` or `Ambiguous`."""
    if (iso := cast_to_first(cells, TIMESTAMP, pa.timestamp("us", "UTC"))) is not None:
        return iso.cast(TIMESTAMP)
    parts = pc.extract_regex(cells, _DAY_AND_TIME)
    days, times = pc.struct_field(parts, "day"), pc.struct_field(parts, "time")
    clock = _convert(times, _time)
    readings = {
        each: pc.add(_convert(days, _day, each), clock).cast(TIMESTAMP)
        for each in ((order,) if order else _ORDERS)
    }
    best = min(readings.values(), key=lambda moments: moments.null_count)
    if best.null_count > cells.null_count:
        raise Unreadable(str(first_where(cells, pc.and_(best.is_null(), cells.is_valid()))))
    readings = {k: v for k, v in readings.items() if v.null_count == cells.null_count}
    for other in readings.values():
        if (row := pc.index(pc.not_equal(other, best), True).as_py()) >= 0:
            spelt = {str(k): f"{v[row].as_py():%d %B %Y}" for k, v in readings.items()}
            raise Ambiguous(cells[row].as_py(), "date_order", spelt)
    return best


def _convert(texts: Cells, parse: Callable[..., int | None], *settings: str) -> Cells:
    """Microseconds for each text, parsing each distinct one once."""
    distinct = texts.unique().drop_null()
    values = pa.array([parse(text, *settings) for text in distinct.to_pylist()], pa.int64())
    return pc.take(values, pc.index_in(texts, distinct))


def _day(text: str, order: str) -> int | None:
    """Microseconds from 1970 to this day. A time without a day falls on the first of 1970."""
    if not text:
        return 0
    try:
        day = _numeric_day(text, order) or _named_day(text)
    except ValueError:
        return None
    return (day - _EPOCH.date()).days * 86_400_000_000 if day and 1500 < day.year < 2500 else None


def _numeric_day(text: str, order: str) -> date | None:
    if re.fullmatch(r"\d{4}-\d\d", text):
        text += "-01"
    if not (match := _NUMERIC_DAY.fullmatch(text)):
        return None
    part = dict(zip("ymd" if len(match[1]) == 4 else order, match.group(1, 3, 4), strict=True))
    year = int(part["y"])
    if len(part["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    return date(year, int(part["m"]), int(part["d"]))


def _named_day(text: str) -> date | None:
    words = " ".join(re.findall(r"\d+|[a-z]+", _ORNAMENTS.sub("", text.lower())))
    if not re.fullmatch(r"[\d ]*[a-z]{3,9}[\d ]+|\d{4} [a-z]{3,9}", words):
        return None
    for form in _NAMED_MONTHS:
        for month in ("%b", "%B"):
            try:
                return datetime.strptime(words, form.replace("%b", month)).date()
            except ValueError:
                continue
    return None


def _time(text: str) -> int | None:
    """Microseconds from midnight in UTC."""
    text = re.sub(r"\s|UTC|GMT", "", text.upper()) or "00:00"
    if half := re.fullmatch(r"(0?[1-9]|1[0-2])(:.*)([AP])M", text):
        text = f"{int(half[1]) % 12 + 12 * (half[3] == 'P')}{half[2]}"
    try:
        moment = datetime.fromisoformat(f"1970-01-01T{'0' * (text[1] == ':')}{text}")
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // datetime.resolution

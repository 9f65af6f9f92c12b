"""Array types, and the reading of whatever callers pass as a column."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.errors import InputError

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Column = Any  # A list, a numpy array, or a pandas, polars or Arrow column.

SIGN = re.compile(r"^\s*([<≤>≥])=?\s*")  # Of a censored cell, such as <0.5.
DAY = 86_400  # Dates are held as seconds.

_EPOCH = np.datetime64(0, "us")
_SECOND = np.timedelta64(1, "s")
_LARGEST = 1e150  # Squares stay finite.
_REMEMBERED_CELLS = 1 << 16  # Dates and rounded numbers repeat.


def read_column(values: Column, field: str) -> tuple[Array, bool]:
    """Floats, with NaN for missing values, and whether they are dates (as seconds since 1970)."""
    array = _one_dimensional(values, field)
    if array.dtype.kind in "OUS":
        array = _from_cells(array, field)
    if array.dtype.kind == "M":
        return (array - _EPOCH) / _SECOND, True
    if array.dtype.kind not in "biuf":
        message = f"{field} holds {array.dtype} values."
        raise InputError("not_numeric", message, "Convert them to plain numbers.", field=field)
    return array.astype(np.float64, copy=False), False


def named_columns(values: Column, field: str) -> dict[str, Column]:
    """Of a dict, a data frame, a 2-D array or one column. Those without names are numbered."""
    if isinstance(values, Mapping):
        return {str(name): column for name, column in values.items()}
    if names := list(getattr(values, "column_names", getattr(values, "columns", ()))):
        if len(set(map(str, names))) < len(names):
            message = f"Two columns of {field} have the same name."
            raise InputError("duplicate_column", message, "Rename one.", field=field)
        return {str(name): values[name] for name in names}
    is_nested = (
        isinstance(values, list | tuple)
        and len({np.size(row) for row in values[:100]}) == 1
        and np.ndim(values[0])
    )
    table = np.array(values, dtype=object) if is_nested else values
    if getattr(table, "ndim", 1) == 2 and table.shape[1] != 1:
        cells = table if np.ma.isMaskedArray(table) else np.asarray(table)
        return {f"{field}{j}": column for j, column in enumerate(cells.T)}
    name = getattr(values, "name", None)
    return {name if isinstance(name, str) and name else field: values}


def has_names(values: Column) -> bool:
    return isinstance(values, Mapping) or hasattr(values, "columns")


def is_category(values: Column, field: str) -> bool:
    """Whether a column holds booleans, a categorical, or text that is mostly no number or date."""
    kind = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    if kind.startswith(("cat", "enum", "dictionary", "bool")):
        return True
    array = _one_dimensional(values, field)
    if array.dtype.kind not in "OUS":
        return array.dtype.kind == "b"
    cells = list(islice((cell for cell in array if not _is_blank(cell)), 200))
    plain = [not isinstance(c, bool) and (_parses(float, c) or _parses(_to_date, c)) for c in cells]
    return sum(plain) < len(cells) / 2


def read_numbers(values: Column, field: str) -> Array:
    numbers, is_time = read_column(values, field)
    if is_time:
        remedy = "Only x may hold dates; convert these to numbers."
        raise InputError("not_numeric", f"{field} holds dates.", remedy, field=field)
    return numbers


def read_matrix(columns: Mapping[str, Column], field: str) -> Array:
    """(n, d) floats, stored column by column. An error names its column."""
    numbers = {}
    for name, values in columns.items():
        try:
            numbers[name] = read_numbers(values, f"Column {name!r}")
            require_finite(numbers[name], f"Column {name!r}")
        except InputError as error:
            error.field, error.column = field, name
            raise
    require_same_length(**numbers)
    return np.array(list(numbers.values())).T


def require_finite(values: Array, field: str) -> None:
    """Refuse infinities and numbers too large to square. NaN, a missing value, passes."""
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
        row = int(np.argmax(np.abs(values) > _LARGEST))
        message = f"{field} is {values[row]:g} in row {row + 1}, too large to compute with."
        remedy = "Correct the value, or leave it blank to skip the row."
        raise InputError("not_finite", message, remedy, field=field, row=row + 1)


def refuse(values: Array, is_wrong: Mask, field: str, code: str, remedy: str) -> None:
    """Raise for the first wrong value, if there is one."""
    if is_wrong.any():
        row = int(np.argmax(is_wrong)) + 1
        message = f"{field} is {values[row - 1]:g} in row {row}."
        raise InputError(code, message, remedy, field=field, row=row)


def read_categories(values: Column, field: str) -> tuple[Indices, list[str]]:
    """A code for each row, -1 where blank, and the names of the codes in sorted order."""
    array = _one_dimensional(values, field)
    if array.dtype.kind == "f" and np.fmax.reduce(np.abs(array), initial=0) > 2**53:
        # Blanks have made floats of a column's whole numbers, in which long ids run together.
        to_list = getattr(values, "to_pylist", None) or getattr(values, "to_list", array.tolist)
        array = np.array(to_list(), dtype=object)
    if array.dtype.kind in "biuf":
        distinct, codes = np.unique(array, return_inverse=True)
        cells = distinct.tolist()
    else:
        seen: dict[object, int] = {}
        codes = np.fromiter((seen.setdefault(c, len(seen)) for c in array.tolist()), np.intp)
        cells = list(seen)
    texts = [_category_name(cell) for cell in cells]
    names = sorted(set(texts) - {""})
    position = {name: code for code, name in enumerate(names)}
    return np.array([position.get(text, -1) for text in texts], dtype=np.intp)[codes], names


def read_ids(values: Column, field: str) -> Indices:
    """Codes alone. Naming many whole numbers would take longer than fitting them."""
    if (array := _one_dimensional(values, field)).dtype.kind in "iu":
        return ranks(array)
    return read_categories(values, field)[0]


def ranks(numbers: NDArray[np.integer]) -> Indices:
    """Of whole numbers among the distinct ones; by a table if they lie close together."""
    if not len(numbers) or int(numbers.max()) - int(low := numbers.min()) > 4 * len(numbers):
        return np.unique_inverse(numbers).inverse_indices
    steps = numbers.astype(np.intp) - low.astype(np.intp)
    return np.asarray((np.cumsum(np.bincount(steps) > 0) - 1)[steps])


def require_same_length(**columns: NDArray[Any] | None) -> None:
    (first, expected), *others = ((k, len(v)) for k, v in columns.items() if v is not None)
    for field, length in others:
        if length != expected:
            message = f"{field} has {length:,} values but {first} has {expected:,}."
            raise InputError("unequal_lengths", message, "Give one value per row.", field=field)


def at_limit(cell: Any) -> float:
    """The number in a cell, without its sign of censoring."""
    return float(SIGN.sub("", cell) if isinstance(cell, str) else cell)


def to_dates(seconds: Array | float) -> NDArray[np.datetime64]:
    return np.asarray(_EPOCH + np.round(np.asarray(seconds) * 1e6).astype("timedelta64[us]"))


def _one_dimensional(values: Column, field: str) -> NDArray[Any]:
    remedy = "Give a single column: one value per row."
    if isinstance(values, Mapping):
        values = np.transpose(list(values.values()))
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    try:
        array = np.atleast_1d(np.asarray(values))
    except ValueError:
        raise InputError("not_a_column", f"{field} is ragged.", remedy, field=field) from None
    if array.shape[1:] not in ((), (1,)):
        raise InputError("not_a_column", f"{field} has shape {array.shape}.", remedy, field=field)
    return array.reshape(-1)


def _is_blank(cell: object) -> bool:
    return cell is None or str(cell).strip() in ("", "nan", "NaT", "<NA>")


def _category_name(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if _is_blank(cell) else str(cell).strip()


def _from_cells(cells: NDArray[Any], field: str) -> NDArray[Any]:
    """Numbers or dates from Python objects or text; the first filled cell says which."""
    first = next((cell for cell in cells if not _is_blank(cell)), None)
    is_time = _parses(_to_date, first) and not _parses(float, first)
    number = at_limit if field == "y" else float
    convert, blank, kind = (_to_date, "NaT", "date") if is_time else (number, np.nan, "number")

    @lru_cache(_REMEMBERED_CELLS)
    def read(cell: Any) -> Any:
        return blank if _is_blank(cell) else convert(cell)

    parsed = []
    for row, cell in enumerate(cells.tolist(), 1):
        try:
            parsed.append(read(cell))
        except (TypeError, ValueError, OverflowError):
            message = f"{field} holds {str(cell)[:40]!r} in row {row}, which is not a {kind}."
            remedy = "Correct the value, or leave it blank to skip the row."
            raise InputError("not_numeric", message, remedy, field=field, row=row) from None
    return np.array(parsed, dtype="datetime64[us]" if is_time else np.float64)


def _parses(convert: Any, cell: object) -> bool:
    try:
        convert(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _to_date(cell: Any) -> np.datetime64:
    if isinstance(cell, str):
        cell = datetime.fromisoformat(cell.strip())
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(UTC).replace(tzinfo=None)
    if not isinstance(cell, date | np.datetime64):
        raise TypeError(cell)
    return np.datetime64(cell).astype("datetime64[us]")  # type: ignore[no-any-return]

"""A table's columns, as the arrays that a fit takes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unbraid.errors import InputError
from unbraid.roles import CATEGORIES, Names, each, folded, naming_columns
from unbraid.tables.cells import Cells
from unbraid.tables.columns import Reading, fault, kind_of, to_names, to_values
from unbraid.tables.numbers import first_censored, with_signs


def coded(table: pa.Table, names: Sequence[str]) -> list[str]:
    """Those of these columns that the file itself stores as categories, as Parquet can."""
    return [name for name in names if pa.types.is_dictionary(table.field(name).type)]


@contextmanager
def arguments(
    table: pa.Table,
    names: Names,
    categorical: Collection[str],
    keys: Mapping[str, list[str]] | None = None,
) -> Iterator[dict[str, Any]]:
    """The array of each role; for x, and for several y, a dict of them by name, or by the
    role's `keys`.

    An `InputError` about a role leaves with its column's name.
    """

    def converted(role: str, own: str | list[str]) -> Any:
        if role == "x":
            arrays = [as_covariate(table, name, name in categorical) for name in each(own)]
        elif isinstance(own, str):
            return as_array(table, own, role)
        else:
            for name in own:
                _refuse_censored(table, name, role, "Replace such cells, or fit this column alone.")
            arrays = [as_array(table, name, role) for name in own]
        return dict(zip((keys or {}).get(role) or each(own), arrays, strict=True))

    try:
        with naming_columns(names):
            yield {role: converted(role, own) for role, own in names.items()}
    except InputError as error:
        if (error.code, error.field) == ("not_numeric", "x") and "categorical" not in error.remedy:
            error.remedy += " If the column holds categories, list it in categorical."
        raise


def require_filled(table: pa.Table, name: str, role: str) -> None:
    if 0 < table.num_rows == max(table[name].null_count, Reading.of(table.field(name)).missing):
        message, remedy = f"Column {name!r} is empty.", "Choose a column that holds values."
        raise InputError("empty_column", message, remedy, field=role, column=name)


def as_array(table: pa.Table, name: str, role: str) -> NDArray[Any]:
    """A column, converted for its role in a fit. The core checks whatever text is left in it."""
    field, cells = table.field(name), table[name]
    if role in CATEGORIES:
        names = _names(field, cells)
        if role == "label":
            _require_one_spelling(names, name)
        return _as_objects(names)
    if problem := fault(field):
        problem.field = problem.field or role
        raise problem
    values = to_values(field, cells)
    if Reading.of(field).is_censored:
        return _as_objects(with_signs(values, cells))
    if (kind := kind_of(field)) == "text":
        return _as_objects(values)
    return np.asarray(values if kind == "date" else values.cast(pa.float64(), safe=False))


def as_covariate(table: pa.Table, name: str, is_category: bool) -> NDArray[Any]:
    """Booleans are categories. So is any column that `is_category`, however it is written."""
    field = table.field(name)
    reading = Reading.of(field)
    is_plain = kind_of(field) == "number" and not (reading.is_code or reading.is_censored)
    if kind_of(field) == "boolean" or (is_category and not is_plain):
        return _as_objects(_names(field, table[name]))
    _refuse_censored(table, name, "x", "Give plain numbers, or list the column in categorical.")
    return as_array(table, name, "x")


def _refuse_censored(table: pa.Table, name: str, role: str, remedy: str) -> None:
    if Reading.of(table.field(name)).is_censored:
        cell = first_censored(table[name])
        message = f"Column {name!r} holds {cell!r}, but only a single y can be censored."
        raise InputError("not_numeric", message, remedy, field=role, column=name)


def _names(field: pa.Field, cells: Cells) -> Cells:
    """Groups and labels are matched as text, so that no two ids ever become one number."""
    reading = Reading.of(field)
    if cells.type != pa.string() or kind_of(field) == "boolean":
        return to_values(field, cells)
    names = to_names(cells, reading)
    if reading.kind == "number" and not (reading.is_code or reading.is_whole):
        return pc.replace_substring_regex(names, r"\.0$", "")  # As pandas writes 1 among blanks.
    return names


def _as_objects(cells: Cells) -> NDArray[Any]:
    """With None where a cell is blank. Each distinct name is one object."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    names = np.array([*coded.dictionary.to_pylist(), None], dtype=object)
    return np.asarray(names[coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()])


def _require_one_spelling(labels: Cells, name: str) -> None:
    """Refuse a word spelt in two ways, such as Male and male, which would count as two labels."""
    seen: dict[str, str] = {}
    for word in labels.unique().drop_null()[:100].to_pylist() if labels.type == pa.string() else ():
        key = folded(word).rstrip(".")
        if len(set(key)) > 2 and key.isalpha() and seen.setdefault(key, word) != word:
            row = pc.index(labels, word).as_py() + 1
            message = f"Column {name!r} holds {word!r} in row {row}, but {seen[key]!r} above it."
            remedy = "Spell them alike, or rename one if they are different labels."
            raise InputError(
                "ambiguous_column", message, remedy, field="label", column=name, row=row
            )

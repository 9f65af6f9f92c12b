"""Columns by the names that users give them, as the arrays that a fit takes."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unbraid.errors import InputError
from unbraid.tables.columns import fault

_MOST_LISTED = 20


def find_column(wanted: str, names: Sequence[str], field: str) -> str:
    """The name itself, or else the only one that differs in case, spaces or underscores."""
    if wanted in names:
        return wanted
    matches = [name for name in names if _key(name) == _key(wanted)]
    if len(matches) == 1:
        return matches[0]
    keys = {_key(name): name for name in names}
    close = matches or [keys[key] for key in get_close_matches(_key(wanted)[:100], keys)]
    listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED])
    remedy = f"The columns are {listed}{' and more' * (len(names) > _MOST_LISTED)}."
    if close:
        remedy = f"Did you mean {' or '.join(map(repr, close))}? {remedy}"
    message = f"There is no column {wanted[:100]!r}."
    raise InputError("unknown_column", message, remedy, field=field, column=wanted)


def as_values(table: pa.Table, name: str, field: str) -> NDArray[Any]:
    """A column for use as numbers or dates. The core checks whatever text is left in it."""
    if problem := fault(table.field(name)):
        problem.field = problem.field or field
        raise problem
    cells = table[name]
    if pa.types.is_boolean(cells.type) or pa.types.is_integer(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    if pa.types.is_floating(cells.type) or pa.types.is_timestamp(cells.type):
        return np.asarray(cells.to_numpy())
    return as_categories(table, name)


def as_categories(table: pa.Table, name: str) -> NDArray[Any]:
    """A column of names, with None where it is blank. Each distinct name is one object."""
    cells = table[name]
    if not pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_encode()
    coded = cells.combine_chunks()
    names = np.array([*coded.dictionary.to_pylist(), None], dtype=object)
    return np.asarray(names[coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()])


def require_one_spelling(table: pa.Table, name: str, field: str) -> None:
    """Refuse a word spelt in two ways, such as Male and male, which would count as two labels."""
    if table[name].type != pa.string():
        return
    seen: dict[str, str] = {}
    for word in table[name].unique().drop_null()[:100].to_pylist():
        key = _key(word).rstrip(".")
        if len(set(key)) > 2 and key.isalpha() and seen.setdefault(key, word) != word:
            row = pc.index(table[name], word).as_py() + 1
            message = f"Column {name!r} holds {word!r} in row {row}, but {seen[key]!r} above it."
            remedy = "Spell them alike, or rename one if they are different labels."
            raise InputError("ambiguous_column", message, remedy, field=field, column=name, row=row)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())

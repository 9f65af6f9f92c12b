"""What a column can be to a fit, and how columns are found by the names that users give them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from unbraid.errors import InputError, listed

ROLES = ("x", "y", "sample_weight", "exposure", "trials", "group", "label", "by")
CATEGORIES = ("group", "label", "by")
SEVERAL = ("x", "y")  # The roles that several columns may have at once.

Names = dict[str, str | list[str]]  # By role. A list has at least two.


def are_names(given: object, role: str) -> bool:
    """Whether this could name the columns of a role."""
    if role in SEVERAL and isinstance(given, list | tuple):
        return all(isinstance(name, str) for name in given)
    return isinstance(given, str)


def each(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def one_or_several(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def find_column(wanted: str, names: Sequence[str], field: str) -> str:
    """The name itself, or else the only one that differs in case, spaces or underscores."""
    if wanted in names:
        return wanted
    matches = [name for name in names if folded(name) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    keys = {folded(name): name for name in names}
    close = matches or [keys[key] for key in get_close_matches(folded(wanted)[:100], keys)]
    remedy = f"The columns are {listed(names)}."
    if close:
        remedy = f"Did you mean {' or '.join(map(repr, close))}? {remedy}"
    message = f"There is no column {wanted[:100]!r}."
    raise InputError("unknown_column", message, remedy, field=field, column=wanted)


def find_columns(
    wanted: Sequence[str] | str, available: Sequence[str], role: str
) -> str | list[str]:
    """As `available` spells them."""
    found = [find_column(name, available, role) for name in each(wanted)]
    if repeated := [name for name in found if found.count(name) > 1]:
        message = f"{role} names the column {repeated[0]!r} twice."
        raise InputError(
            "duplicate_column", message, "Give it once.", field=role, column=repeated[0]
        )
    return one_or_several(found)


@contextmanager
def naming_columns(names: Mapping[str, str | list[str]]) -> Iterator[None]:
    """An `InputError` about a role, or about one of several covariates, leaves with its column."""
    try:
        yield
    except InputError as error:
        if error.column is None and (field := error.field):
            if len(own := each(names.get(field, []))) == 1:
                error.column = own[0]
            elif field in each(names.get("x", [])):
                error.field, error.column = "x", field
            if error.column not in (None, error.field) and error.message.startswith(f"{field} "):
                error.message = f"Column {error.column!r}{error.message.removeprefix(field)}"
        raise


def folded(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())

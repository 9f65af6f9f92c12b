"""The caller's data frames: columns taken from one by name, and results given back as one."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from unbraid.arrays import Column, has_names
from unbraid.errors import InputError
from unbraid.roles import CATEGORIES, ROLES, are_names, each, find_columns, naming_columns

Frame = Any  # A pandas, polars or Arrow table, or a dict of columns.
Names = Mapping[str, list[str]]  # By role.
Fitter = TypeVar("Fitter", bound=Callable[..., Any])

_LIBRARIES = ("pandas", "polars", "pyarrow")


class Origin(NamedTuple):
    """How a fit was called. It is no part of the result, and is not saved."""

    names: Names
    library: str = "pyarrow"


def takes_data(fit: Fitter) -> Fitter:
    """Give a fitting function the argument `data`, with which its columns may be names."""
    positions = list(inspect.signature(fit).parameters)

    @wraps(fit)
    def fit_named(*arguments: Any, data: Frame | None = None, **options: Any) -> Any:
        given = dict(zip(positions, arguments, strict=False)) | options
        names = names_among({role: given.get(role) for role in ROLES}, data)
        with columns_of(data, names) as columns:
            fitted = fit(
                *(columns.get(name, given[name]) for name in positions[: len(arguments)]),
                *arguments[len(positions) :],
                **{name: columns.get(name, value) for name, value in options.items()},
            )
        origin = Origin(names, _library_of(data, given.get("x"), given.get("y")))
        if "by" in names:
            fitted.by_name = names["by"][0]
        for own in fitted.values() if isinstance(fitted, Mapping) else [fitted]:
            own._origin = origin
        return fitted

    return cast(Fitter, fit_named)


def names_among(arguments: Mapping[str, Any], frame: Frame | None) -> dict[str, list[str]]:
    """The roles that are given by name, as `frame` spells them. x and y may be lists of names."""
    found = {}
    for role, given in arguments.items():
        if isinstance(given, str) and frame is None:
            message = f"{role} is the name {given[:100]!r}, but there is no data."
            remedy = "Give names together with data, or arrays without it."
            raise InputError("invalid_option", message, remedy, field=role)
        if frame is not None and are_names(given, role) and given:
            found[role] = _as_spelt(given, frame, role)
    return found


def column_labels(frame: Frame) -> dict[str, Any]:
    """Each column's label, by its text."""
    if not has_names(frame):
        message = f"data cannot be a {type(frame).__name__}."
        remedy = "Give a data frame or a dict of columns; unbraid.read_table reads a file."
        raise InputError("not_a_table", message, remedy, field="data")
    labels: Any = getattr(frame, "column_names", getattr(frame, "columns", frame))
    return {str(label): label for label in labels}


@contextmanager
def columns_of(frame: Frame, names: Names) -> Iterator[dict[str, Column]]:
    """Each role's columns, by their names. An `InputError` about one leaves with its name."""
    with naming_columns(names):
        yield {role: _columns(frame, role, wanted) for role, wanted in names.items()}


def as_frame(columns: Mapping[str, Any], library: str) -> Frame:
    import narwhals as nw
    import pyarrow as pa

    if library not in _LIBRARIES:
        message, remedy = f"library cannot be {library!r}.", f"Use: {', '.join(_LIBRARIES)}."
        raise InputError("invalid_option", message, remedy, field="library")
    return nw.from_arrow(pa.table(columns), backend=cast(Any, library)).to_native()


def _as_spelt(wanted: str | Sequence[str], frame: Frame, role: str) -> list[str]:
    return each(find_columns(wanted, list(column_labels(frame)), role))


def _columns(frame: Frame, role: str, wanted: list[str]) -> Column:
    import pyarrow as pa

    from unbraid.tables.columns import fault

    labels = column_labels(frame)
    own = {name: frame[labels[name]] for name in _as_spelt(wanted, frame, role)}
    if role in CATEGORIES:
        return own.popitem()[1]
    for name in own if isinstance(frame, pa.Table) else ():
        # `read_table` left it as text, which a fit would read in one of its two ways.
        if (problem := fault(frame.field(name))) and problem.code == "ambiguous_column":
            raise problem
    return own


def _library_of(*given: Any) -> str:
    """That of the first data frame or column among these."""
    modules = (type(value).__module__.partition(".")[0] for value in given)
    return next((module for module in modules if module in _LIBRARIES), "pyarrow")

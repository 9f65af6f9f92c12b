"""Tables from files as people save them, and back to CSV."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unbraid.tables.options import Limits, ReadOptions

if TYPE_CHECKING:
    from unbraid.tables.describing import describe
    from unbraid.tables.description import Description
    from unbraid.tables.export import to_csv, to_lists
    from unbraid.tables.reader import ReadingNote, read_cells, read_table

__all__ = [
    "Description",
    "Limits",
    "ReadOptions",
    "ReadingNote",
    "describe",
    "read_cells",
    "read_table",
    "to_csv",
    "to_lists",
]

_HOMES = {
    "Description": "description",
    "describe": "describing",
    "ReadingNote": "reader",
    "read_cells": "reader",
    "read_table": "reader",
    "to_csv": "export",
    "to_lists": "export",
}


def __getattr__(name: str) -> Any:
    """Arrow loads on first use: the options alone do not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

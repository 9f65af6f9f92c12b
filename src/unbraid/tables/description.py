"""What a table holds, for a person to check that it was read as they meant."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import pyarrow as pa

PREVIEW_ROWS = 5
_LONGEST_TEXT = 200

Cell = bool | int | float | str | None
ColumnType = Literal["number", "date", "boolean", "text"]


class ColumnSummary(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    type: ColumnType
    missing: int
    problem: str | None = None
    """Why a column that looks like numbers or dates was kept as text, and what to do about it."""


class Description(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    rows: int
    columns: list[ColumnSummary]
    preview: list[list[Cell]]
    """The first rows, with a cell for each column. Dates are in ISO 8601."""
    notes: list[str] = []
    """What the reader chose or left out, such as a title or a row of totals."""


def describe(table: "pa.Table") -> Description:
    from unbraid.tables.columns import fault, notes
    from unbraid.tables.export import to_lists

    columns = [
        ColumnSummary(
            name=field.name,
            type=_kind(field.type),
            missing=cells.null_count,
            problem=str(problem) if (problem := fault(field)) else None,
        )
        for field, cells in zip(table.schema, table.columns, strict=True)
    ]
    preview = [
        [cell[:_LONGEST_TEXT] if isinstance(cell, str) else cell for cell in row]
        for row in zip(*to_lists(table.slice(0, PREVIEW_ROWS)).values(), strict=True)
    ]
    return Description(rows=table.num_rows, columns=columns, preview=preview, notes=notes(table))


def _kind(kind: "pa.DataType") -> ColumnType:
    from pyarrow import types

    if types.is_integer(kind) or types.is_floating(kind):
        return "number"
    return "date" if types.is_timestamp(kind) else "boolean" if types.is_boolean(kind) else "text"

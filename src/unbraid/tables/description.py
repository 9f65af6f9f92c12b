"""What a table holds, for a person to check that it was read as they meant."""

import re
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from unbraid.tables.options import Kind

if TYPE_CHECKING:
    import pyarrow as pa

PREVIEW_ROWS = 5
_SAMPLE_ROWS = 10_000
_LONGEST_TEXT = 200
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|code|zip|index)\.?$)|[a-z]I[dD]$")

Cell = bool | int | float | str | None


class ColumnSummary(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    type: Kind
    missing: int
    problem: str | None = None
    """Why a column that looks like numbers or dates was kept as text, and what to do about it."""
    resembles: Kind | None = None
    """What a column with a problem looks like."""
    identifier: bool = False
    """Whether its numbers name things rather than measure them, as 00007 does."""
    distinct: int | None = None
    """How many different values the first 10,000 rows hold."""
    ordered: bool = False
    """Whether the numbers or dates in those rows never fall, or never rise."""


class Description(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    rows: int
    columns: list[ColumnSummary]
    preview: list[list[Cell]]
    """The first rows, with a cell for each column. Dates are in ISO 8601."""
    notes: list[str] = []
    """What the reader guessed or left out, such as a title or a row of totals."""
    sheet: str | None = None
    """The sheet of a workbook that was read."""
    sheets: list[str] = []
    """All the sheets of a workbook."""


def describe(table: "pa.Table") -> Description:
    import pyarrow as pa

    from unbraid.tables.columns import about, typed
    from unbraid.tables.export import to_lists

    sample = list(map(typed, table.schema, table.slice(0, _SAMPLE_ROWS).columns))
    first_rows = pa.table(sample, table.column_names).slice(0, PREVIEW_ROWS)
    preview = [
        [cell[:_LONGEST_TEXT] if isinstance(cell, str) else cell for cell in row]
        for row in zip(*to_lists(first_rows).values(), strict=True)
    ]
    columns = list(map(_summary, table.schema, table.columns, sample))
    return Description(rows=table.num_rows, columns=columns, preview=preview, **about(table))


def _summary(
    field: "pa.Field", cells: "pa.ChunkedArray", sample: "pa.ChunkedArray"
) -> ColumnSummary:
    from unbraid.tables.columns import Reading, fault, kind_of

    reading, problem, kind = Reading.of(field), fault(field), kind_of(field)
    missing, values = max(reading.missing, cells.null_count), sample.drop_null()
    distinct, ordered = len(values.unique()), False
    if kind in ("number", "date"):
        array = values.to_numpy()
        ordered = (array[1:] >= array[:-1]).all() or (array[1:] <= array[:-1]).all()
    counts_rows = field.name == "column1" and ordered and distinct == len(sample)
    is_id = values.type == "int64" and bool(counts_rows or _ID_NAME.search(field.name))
    return ColumnSummary(
        name=field.name,
        type=kind if missing < len(cells) else "text",
        missing=missing,
        problem=problem and str(problem),
        resembles=problem and reading.kind,
        identifier=reading.is_code or is_id,
        distinct=distinct,
        ordered=ordered,
    )

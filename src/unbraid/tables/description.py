"""What a table holds, for a person to check that it was read as they meant."""

from pydantic import BaseModel, ConfigDict

from unbraid.tables.options import Kind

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

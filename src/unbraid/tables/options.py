"""How a file is read, and how large it may be."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from unbraid.errors import LimitError
from unbraid.options import Options

if TYPE_CHECKING:
    import pyarrow as pa

MAX_HEADER_ROW = 200
DateOrder = Literal["dmy", "mdy", "ymd"]
Kind = Literal["number", "date", "boolean", "text"]


class ReadOptions(Options):
    """What settles an ambiguous file. Whatever is left out is found from the content."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark in numbers such as 1,234. The other mark then separates thousands."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2024."""
    first_year: Annotated[int, Field(ge=1600, le=2900)] | None = None
    """The earliest year that two digits can stand for: with 1930, 30 is 1930 and 29 is 2029."""
    header_row: Annotated[int, Field(ge=0, le=MAX_HEADER_ROW)] | None = None
    """The row that holds the column names, counted from 1; 0 if there is none."""
    delimiter: Literal[",", ";", "|", "tab", "space"] | None = None
    """What separates the cells of a text file."""
    encoding: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")] | None = None
    """The encoding of a text file, such as cp1251."""
    sheet: Annotated[str, Field(pattern=r"^[^\x00]{1,100}$")] | None = None
    """The name of the workbook's sheet; by default the first that holds numbers."""


@dataclass(frozen=True)
class Limits:
    """The most that a file may hold."""

    max_bytes: int = 8 << 30  # The file, its content once unpacked, and its cells at 8 bytes each.
    max_rows: int = 200_000_000
    max_columns: int = 5_000
    max_depth: int = 16  # Of JSON.

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            message = f"The file holds more than {self.max_bytes:,} bytes once unpacked."
            raise LimitError("too_large", message, "Keep only the rows and columns to fit.")

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > self.max_columns:
            message = f"The file has more than {self.max_columns:,} columns."
            raise LimitError("too_many_columns", message, "Keep only the columns to fit.")
        if rows > self.max_rows:
            message = f"The file has more than {self.max_rows:,} rows."
            raise LimitError("too_many_rows", message, "Use a random sample of them.")
        self.check_bytes(8 * rows * columns)

    def collect(self, batches: Iterable["pa.RecordBatch"], schema: "pa.Schema") -> "pa.Table":
        """Gather `batches` into a table, stopping at the first that goes past a limit."""
        import pyarrow as pa

        kept, rows = [], 0
        for batch in batches:
            rows += batch.num_rows
            self.check_shape(rows, batch.num_columns)
            kept.append(batch)
        return pa.Table.from_batches(kept, schema)

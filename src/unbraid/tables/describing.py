"""A table's `Description`."""

import re

import pyarrow as pa

from unbraid.tables.cells import Cells
from unbraid.tables.columns import Reading, about, fault, kind_of, typed
from unbraid.tables.description import ColumnSummary, Description
from unbraid.tables.export import to_lists

PREVIEW_ROWS = 5
_SAMPLE_ROWS = 10_000
_LONGEST_TEXT = 200
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|code|zip|index)\.?$)|[a-z]I[dD]$")


def describe(table: pa.Table) -> Description:
    sample = list(map(typed, table.schema, table.slice(0, _SAMPLE_ROWS).columns))
    first_rows = pa.table(sample, table.column_names).slice(0, PREVIEW_ROWS)
    preview = [
        [cell[:_LONGEST_TEXT] if isinstance(cell, str) else cell for cell in row]
        for row in zip(*to_lists(first_rows).values(), strict=True)
    ]
    columns = list(map(_summary, table.schema, table.columns, sample))
    return Description(rows=table.num_rows, columns=columns, preview=preview, **about(table))


def _summary(field: pa.Field, cells: Cells, sample: Cells) -> ColumnSummary:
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

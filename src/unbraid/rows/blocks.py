"""A table with the added columns, made a block of rows at a time."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from unbraid.arrays import read_column, read_numbers, require_finite, to_dates
from unbraid.errors import InputError
from unbraid.results import (
    AnyResult,
    ColumnsResult,
    MixtureResult,
)
from unbraid.results.result import Posterior
from unbraid.roles import CATEGORIES
from unbraid.rows.added import Columns, RowOptions, added_columns, beside
from unbraid.tables.columns import Reading


def row_output(
    fit: AnyResult,
    own: pa.RecordBatchReader,
    arrays: Columns,
    options: RowOptions,
    start: int,
    fitted: Collection[str],
) -> pa.RecordBatchReader:
    """`arrays` holds the column of each role that is known, for all the rows.

    `own` holds the cells of those that are wanted, which begin with row `start`. `fitted` names
    its x and y, which JSON gives as the values that the fit saw.
    """
    if isinstance(fit, MixtureResult | ColumnsResult) and "x" in arrays:
        raise InputError("invalid_option", "A mixture has no x.", "Give y alone.", field="x")
    blocks = _blocks(fit, own, _checked(fit, arrays), options, start)
    cells, added = next(blocks)
    fields = [
        (_as_literal(field) if field.name in fitted else field).with_name(name)
        for field, name in zip(own.schema, beside(own.schema.names, list(added)), strict=True)
    ]
    schema = pa.schema([*fields, *((name, values.type) for name, values in added.items())])
    batches = (
        pa.record_batch([*cells.columns, *added.values()], schema)
        for cells, added in chain([(cells, added)], blocks)
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _checked(fit: AnyResult, arrays: Columns) -> Columns:
    """Refuse bad values now, since a later block could no longer do so."""
    arrays = dict(arrays)
    categories = fit.category_names
    for role in arrays.keys() - {*CATEGORIES}:
        if not isinstance(own := arrays[role], dict):
            arrays[role] = _values(own, role)
            continue
        arrays[role] = {
            name: column if name in categories else _values(column, role if len(own) == 1 else name)
            for name, column in own.items()
        }
    if "y" in arrays and not isinstance(fit, ColumnsResult):
        counted = arrays.keys() & {"y", "exposure", "trials"}
        fit.parameters.family.checked(**{r: read_numbers(arrays[r], r) for r in counted})
    return arrays


def _values(column: NDArray[Any], field: str) -> NDArray[Any]:
    if column.dtype.kind == "M":
        return column
    numbers, is_time = read_column(column, field)
    require_finite(numbers, field)
    return to_dates(numbers) if is_time else numbers


def _part(columns: Any, rows: slice) -> Any:
    if isinstance(columns, dict):
        return {name: column[rows] for name, column in columns.items()}
    return columns[rows]


def _blocks(
    fit: AnyResult,
    own: pa.RecordBatchReader,
    arrays: Columns,
    options: RowOptions,
    start: int,
) -> Iterator[tuple[pa.RecordBatch, dict[str, pa.Array]]]:
    # The rows of a group inform each other, so with groups or labels all are judged at once.
    is_joint = "y" in arrays and bool(arrays.keys() & {"group", "label"})
    whole = fit.posterior(**arrays) if is_joint else None
    for cells in chain([next(iter(own), pa.RecordBatch.from_pylist([], own.schema))], own):
        rows = slice(start, start := start + len(cells))
        block = {role: _part(values, rows) for role, values in arrays.items()}
        joint = whole and Posterior(*(part[rows] for part in vars(whole).values()))
        added = added_columns(fit, block, options, joint)
        yield cells, {name: column.to_arrow() for name, column in added.items()}


def _as_literal(field: pa.Field) -> pa.Field:
    return replace(Reading.of(field), is_literal=True).attach(field)

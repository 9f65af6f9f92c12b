"""What a fit makes of each row, as columns beside the row's own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from unbraid.arrays import Array, Column, Mask, read_column, read_numbers, require_finite, to_dates
from unbraid.errors import InputError
from unbraid.fits import AdditiveFit, ColumnsFit, Fit, MixtureFit, RegressionFit
from unbraid.options import Options
from unbraid.results.result import Posterior
from unbraid.tables.columns import Reading
from unbraid.tables.options import CATEGORIES

Probability = Annotated[float, Field(gt=0, lt=1)]
Columns = dict[str, Any]  # By role: an array, or a dict of them by name.


class RowOptions(Options):
    """What the output holds besides curve heights and membership."""

    level: Probability | None = 0.95
    """The coverage of the curves' bands; null for no bands."""
    simultaneous: bool = False
    """Bands that hold a whole curve at once. The fit needs the bootstrap for them."""
    quantiles: list[Probability] = Field(default=[], max_length=20)
    """Quantiles of each component; 0.05 and 0.95 give a 90% prediction interval."""


class Added(NamedTuple):
    """A column of the output. NaN and None are missing values, as are those under the mask."""

    values: NDArray[Any]
    missing: Mask | None = None

    def to_arrow(self) -> pa.Array:
        kind = pa.string() if self.values.dtype == object else None
        return pa.array(self.values, kind, mask=self.missing, from_pandas=True)

    def to_list(self) -> list[Any]:
        values = self.values.tolist()
        if self.missing is None:
            return list(values)
        return [None if gap else value for value, gap in zip(values, self.missing, strict=True)]


def row_output(
    fit: Fit,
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
    if isinstance(fit, MixtureFit | ColumnsFit) and "x" in arrays:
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


def _checked(fit: Fit, arrays: Columns) -> Columns:
    """Refuse bad values now, since a later block could no longer do so."""
    arrays = dict(arrays)
    axes = fit.parameters.axes if isinstance(fit, AdditiveFit) else ()
    categories = {axis.name for axis in axes if axis.levels}
    for role in arrays.keys() - {*CATEGORIES}:
        if not isinstance(own := arrays[role], dict):
            arrays[role] = _values(own, role)
            continue
        arrays[role] = {
            name: column if name in categories else _values(column, role if len(own) == 1 else name)
            for name, column in own.items()
        }
    if "y" in arrays and not isinstance(fit, ColumnsFit):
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
    fit: Fit,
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


def added_columns(
    fit: Fit,
    block: Columns,
    options: RowOptions,
    posterior: Posterior | None = None,
) -> dict[str, Added]:
    """What the fit makes of these rows, whose `posterior` may be known already."""
    added = _membership(fit, posterior or fit.posterior(**block)) if "y" in block else {}
    if isinstance(fit, ColumnsFit):
        if options.quantiles:
            message = "Groups in several columns have no quantiles."
            raise InputError("invalid_option", message, "Leave them out.", field="quantiles")
        return added | {"in_range": Added(fit.in_range(block["y"]), added["component"].missing)}
    if not isinstance(fit, MixtureFit):
        return added | _curves(fit, block["x"], options)
    return added | _groups(fit, block["y"], options)


def _membership(fit: Fit, posterior: Posterior) -> dict[str, Added]:
    labels = posterior.labels
    columns = {"component": Added(labels, np.isnan(posterior.log_density))}
    if any(fit.names):
        columns["component_name"] = Added(np.array([*fit.names, None], dtype=object)[labels])
    return columns | {
        **_per_component("probability", posterior.probabilities),
        "log_density": Added(posterior.log_density),
        "outlier_score": Added(posterior.outlier_score),
    }


def _curves(fit: RegressionFit | AdditiveFit, x: Column, options: RowOptions) -> dict[str, Added]:
    has_band = fit.method == "likelihood" or fit.settings.bootstrap
    if options.level and (has_band or options.simultaneous):
        heights, *band = fit.predict_with_band(x, options.level, simultaneous=options.simultaneous)
    else:
        heights, band = fit.predict(x), []
    columns = _per_component("curve", heights)
    for name, edge in zip(("lower", "upper"), band, strict=False):
        columns |= _per_component(name, edge)
    for probability in options.quantiles:
        columns |= _per_component(f"quantile_{probability}", fit.quantile(x, probability))
    missing = np.isnan(heights[:, 0])
    for k, inside in enumerate(fit.in_range(x).T):
        columns[f"in_range_{k}"] = Added(inside, missing)
    return columns


def _groups(fit: MixtureFit, y: Array, options: RowOptions) -> dict[str, Added]:
    columns: dict[str, Added] = {}
    for probability in options.quantiles:
        values = np.tile(fit.quantile(probability), (len(y), 1))
        columns |= _per_component(f"quantile_{probability}", values)
    return columns | {"in_range": Added(fit.in_range(y), np.isnan(y))}


def _per_component(name: str, values: Array) -> dict[str, Added]:
    return {f"{name}_{k}": Added(column) for k, column in enumerate(values.T)}


def _as_literal(field: pa.Field) -> pa.Field:
    return replace(Reading.of(field), is_literal=True).attach(field)


def beside(own: list[str], added: list[str]) -> list[str]:
    """The table's own names, which give way where they clash with the added ones."""
    names: list[str] = []
    for name in own:
        if name in added:
            while name in added or name in own or name in names:
                name = f"input_{name}"
        names.append(name)
    return names

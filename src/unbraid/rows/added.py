"""The columns that a fit adds to some rows."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from unbraid.arrays import Array, Column, Mask
from unbraid.errors import InputError
from unbraid.options import Options
from unbraid.results import (
    AdditiveResult,
    AnyResult,
    ColumnsResult,
    MixtureResult,
    RegressionResult,
)
from unbraid.results.result import Posterior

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


def added_columns(
    fit: AnyResult,
    block: Columns,
    options: RowOptions,
    posterior: Posterior | None = None,
) -> dict[str, Added]:
    """What the fit makes of these rows, whose `posterior` may be known already."""
    added = _membership(fit, posterior or fit.posterior(**block)) if "y" in block else {}
    if isinstance(fit, ColumnsResult):
        if options.quantiles:
            message = "Groups in several columns have no quantiles."
            raise InputError("invalid_option", message, "Leave them out.", field="quantiles")
        return added | {"in_range": Added(fit.in_range(block["y"]), added["component"].missing)}
    if not isinstance(fit, MixtureResult):
        return added | _curves(fit, block["x"], options)
    return added | _groups(fit, block["y"], options)


def _membership(fit: AnyResult, posterior: Posterior) -> dict[str, Added]:
    labels = posterior.labels
    columns = {"component": Added(labels, np.isnan(posterior.log_density))}
    if any(fit.names):
        columns["component_name"] = Added(np.array([*fit.names, None], dtype=object)[labels])
    return columns | {
        **_per_component("probability", posterior.probabilities),
        "log_density": Added(posterior.log_density),
        "outlier_score": Added(posterior.outlier_score),
    }


def _curves(
    fit: RegressionResult | AdditiveResult, x: Column, options: RowOptions
) -> dict[str, Added]:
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


def _groups(fit: MixtureResult, y: Array, options: RowOptions) -> dict[str, Added]:
    columns: dict[str, Added] = {}
    for probability in options.quantiles:
        values = np.tile(fit.quantile(probability), (len(y), 1))
        columns |= _per_component(f"quantile_{probability}", values)
    return columns | {"in_range": Added(fit.in_range(y), np.isnan(y))}


def _per_component(name: str, values: Array) -> dict[str, Added]:
    return {f"{name}_{k}": Added(column) for k, column in enumerate(values.T)}


def beside(own: list[str], added: list[str]) -> list[str]:
    """The table's own names, which give way where they clash with the added ones."""
    names: list[str] = []
    for name in own:
        if name in added:
            while name in added or name in own or name in names:
                name = f"input_{name}"
        names.append(name)
    return names

"""The result for groups in several columns."""

from typing import Literal

import numpy as np

from unbraid.arrays import Array, Column, Indices, has_names, named_columns, read_matrix
from unbraid.errors import InputError
from unbraid.model.joint import JointModel
from unbraid.record import Matrix, Record
from unbraid.results.mixture import GroupResult


class ColumnReport(Record):
    """What the fit made of one column."""

    name: str
    role: Literal["used", "unrelated", "redundant", "constant"]
    """Only a `used` column bears on the groups. An `unrelated` one has one peak and depends on no
    other column. A `redundant` one is a copy or a linear function of earlier ones."""
    scale: Literal["linear", "log", "logit"] = "linear"
    resolution: float = 0.0
    """The step to which it was found to be rounded; 0 if it was not."""
    range: tuple[float, float]
    """Without strays."""
    importance: float = 0.0
    """How well it alone tells the groups apart: from 0, no better than a guess, to 1."""


class ColumnsResult(GroupResult):
    """`densities` and `background` describe the most important column."""

    model: Literal["columns"] = "columns"
    columns: list[ColumnReport]
    means: Matrix
    """(K, columns) in the columns' own units."""
    sds: Matrix
    """(K, columns)"""
    preview: list[list[float | None]]
    """Some of the rows, for plots without the data."""
    parameters: JointModel  # type: ignore[assignment]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def fitted_names(self) -> dict[str, list[str]]:
        return {"y": self.column_names}

    def sample(self, n: int, seed: int | None = None) -> tuple[Array, Indices]:
        """(n, columns) new rows before any rounding, and the group that each came from.

        A redundant column is NaN, since the fit has no model of it.
        """
        y, groups = self.parameters.sample(n, len(self.columns), np.random.default_rng(seed))
        for c, column in enumerate(self.columns):
            if column.role == "constant":
                y[:, c] = column.range[0]
        return y, groups

    def in_range(self, y: Column) -> Array:
        """(n,) whether each row has no cell beyond its column's range."""
        values, (low, high) = self.read_y(y), np.transpose([c.range for c in self.columns])
        return np.asarray(~((values < low) | (values > high)).any(axis=1))

    def read_y(self, y: Column) -> Array:
        """(n, columns) in the fit's order: by name if y and the fit both have names."""
        given, names = named_columns(y, "y"), self.column_names
        if has_names(y) and names != [f"y{c}" for c in range(len(names))]:
            if absent := [name for name in names if name not in given]:
                message = f"y has no column {absent[0]!r}, which the fit was given."
                remedy = "Add it; its cells may be blank."
                raise InputError("missing_column", message, remedy, field="y", column=absent[0])
            given = {name: given[name] for name in names}
        if len(given) != len(names):
            message = f"The fit was given {len(names)} columns, but y has {len(given)}."
            remedy = "Give a 2-D array, a data frame or a dict, with a row for each case."
            raise InputError("wrong_columns", message, remedy, field="y")
        return read_matrix(given, "y")

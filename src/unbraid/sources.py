"""Where the rows of a request come from: the columns of a dataset, or inline arrays."""

from collections.abc import Sequence
from typing import Annotated, Self

import pyarrow as pa
from pydantic import AllowInfNan, BaseModel, ConfigDict, model_validator

from unbraid.arrays import require_same_length
from unbraid.errors import InputError, LimitError
from unbraid.options import MAX_COVARIATES
from unbraid.roles import CATEGORIES, ROLES, Names, are_names, each, find_columns, one_or_several
from unbraid.tables.cells import from_values
from unbraid.tables.options import ReadOptions
from unbraid.tables.survey import survey_values

Values = list[Annotated[float, AllowInfNan()] | int | str | bool | None]
Data = str | Values
Several = Data | dict[str, Values]  # With a dataset, a list holds the names of columns.


class DataRequest(BaseModel):
    """Rows, given as the names of a dataset's columns or as inline arrays."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    dataset: str | None = None
    """The id of an uploaded dataset. Leave it out to give the columns as arrays."""
    sample_weight: Data | None = None
    """How many rows each row counts as."""
    exposure: Data | None = None
    """y counts events, and this is the time, area or population in which they were counted."""
    trials: Data | None = None
    """y counts successes, and this is out of how many."""
    group: Data | None = None
    """Rows with the same value here share a component."""
    label: Data | None = None
    """The component of the rows where it is known; blank elsewhere."""
    by: Data | None = None
    """One fit for each value here. A row is predicted by the fit of its own value."""

    @property
    def sources(self) -> dict[str, Several]:
        return {role: data for role in ROLES if (data := getattr(self, role, None)) is not None}

    @property
    def names(self) -> Names:
        """The columns of each role. `inline_table` names a bare array after its role."""
        sources = self.sources
        taken = {name for data in sources.values() if isinstance(data, dict) for name in data}

        def of(role: str, data: Several) -> str | list[str]:
            if isinstance(data, list) and self.dataset is None:
                return f"{role} (values)" if role in taken else role
            return data if isinstance(data, str) else one_or_several(list(map(str, data)))

        return {role: of(role, data) for role, data in sources.items()}

    @property
    def listed(self) -> list[str]:
        return [name for own in self.names.values() for name in each(own)]

    def columns(self, available: Sequence[str]) -> Names:
        """The columns of each role, as a table with the `available` names spells them."""
        return {role: find_columns(own, available, role) for role, own in self.names.items()}

    def used(self, available: Sequence[str]) -> list[str]:
        """All of those columns, in one list."""
        return [name for own in self.columns(available).values() for name in each(own)]

    def with_dataset(self, dataset: str) -> Self:
        """This request, once its `inline_table` is stored as `dataset`."""
        return self.model_copy(update={"dataset": dataset, **self.names})

    def inline_table(self) -> pa.Table:
        """The arrays of a request that has no dataset."""
        columns: dict[str, pa.Array] = {}
        for (role, data), names in zip(self.sources.items(), self.names.values(), strict=True):
            if isinstance(data, str):
                message = f"{role} names a column, but there is no dataset."
                remedy = "Give the id of an uploaded dataset, or give the values as an array."
                raise InputError("missing_dataset", message, remedy, field="dataset")
            arrays = data.values() if isinstance(data, dict) else [data]
            for name, cells in zip(each(names), map(from_values, arrays), strict=True):
                if name in columns:
                    message = f"Two arrays have the name {name[:100]!r}."
                    raise InputError("duplicate_column", message, "Rename one.", field=role)
                is_name = role in CATEGORIES and cells.type == pa.string()
                columns[name] = cells.dictionary_encode() if is_name else cells
        require_same_length(**columns)
        return survey_values(columns, ReadOptions())

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        for role, data in self.sources.items():
            if self.dataset is not None and not are_names(data, role):
                message = f"{role} is an array, but the request names a dataset."
                remedy = "Give column names with a dataset, or arrays without one."
                raise InputError("invalid_option", message, remedy, field=role)
            is_several = isinstance(data, dict if self.dataset is None else list)
            if is_several and not 0 < len(data) <= MAX_COVARIATES:
                message = f"{role} has {len(data):,} columns; a fit takes 1 to {MAX_COVARIATES}."
                if not data:
                    raise InputError("missing_column", message, "Give a column.", field=role)
                raise LimitError("too_many_columns", message, "Give fewer.", field=role)
        return self

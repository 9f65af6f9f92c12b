"""Immutable records whose numpy fields go to JSON and back without loss."""

from datetime import datetime
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from unbraid.arrays import Array


def _stored_as(shape: Any) -> GetPydanticSchema:
    """Hold a read-only array in Python, and `shape`, a type of nested lists, in JSON."""

    def load(value: Any, validate_lists: Any) -> NDArray[Any]:
        array = np.array(value if isinstance(value, np.ndarray) else validate_lists(value))
        array = array.astype("datetime64[us]" if array.dtype.kind in "OM" else np.float64)
        array.flags.writeable = False
        return array

    def schema(_: Any, handler: Any) -> core_schema.CoreSchema:
        lists = handler.generate_schema(shape)
        dump = core_schema.plain_serializer_function_ser_schema(
            lambda array: array.tolist(), return_schema=lists
        )
        return core_schema.no_info_wrap_validator_function(load, lists, serialization=dump)

    return GetPydanticSchema(schema)


# A date without an offset is not a JSON Schema "date-time", so the spec calls it a string.
Moment = Annotated[
    datetime, GetPydanticSchema(get_pydantic_json_schema=lambda *_: {"type": "string"})
]
XValue = float | Moment
Vector = Annotated[Array, _stored_as(list[float])]
Matrix = Annotated[Array, _stored_as(list[list[float]])]
Matrices = Annotated[Array, _stored_as(list[list[list[float]]])]
XVector = Annotated[NDArray[Any], _stored_as(list[float] | list[Moment])]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()

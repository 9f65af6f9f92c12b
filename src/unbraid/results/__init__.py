"""Results: defined once, for Python, HTTP and the command line."""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from unbraid.errors import InputError
from unbraid.results.mixture import MixtureFit
from unbraid.results.regression import RegressionFit

__all__ = ["AnyFit", "MixtureFit", "RegressionFit", "from_json", "load"]

AnyFit = Annotated[RegressionFit | MixtureFit, Field(discriminator="model")]


def from_json(text: str | bytes) -> RegressionFit | MixtureFit:
    """The fit that `to_json` wrote, or a job's `result`."""
    try:
        return _adapter().validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
    if "format_version" in fault["loc"]:
        message = f"This fit has format version {fault['input']!r}, which this release cannot read."
        raise InputError("unknown_format", message, "Upgrade unbraid.")
    where = ".".join(map(str, fault["loc"][1:])) or "the document"
    message = f"This is not a saved fit ({where}: {fault['msg']})."
    raise InputError("not_a_fit", message, "Use the JSON that unbraid wrote.")


def load(path: str | Path) -> RegressionFit | MixtureFit:
    """The fit that `save` wrote."""
    return from_json(Path(path).read_bytes())


@cache
def _adapter() -> TypeAdapter[RegressionFit | MixtureFit]:
    return TypeAdapter(AnyFit)

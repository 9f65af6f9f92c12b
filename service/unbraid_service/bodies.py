"""Request bodies, read within their limits."""

import re
import shutil
from collections.abc import AsyncIterator
from typing import IO, Any, TypeVar

from anyio import to_thread
from fastapi import Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from unbraid.errors import InputError, LimitError
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import FIT_REQUEST
from unbraid.requests import MixtureRequest, PredictRequest, RegressionRequest
from unbraid_service.problems import invalid

Model = TypeVar("Model")

MAX_JSON_PARTS = 100  # Keys, arrays and objects; so also the depth. A valid request has about 30.

_MODELS: dict[str, type[BaseModel]] = {"regression": RegressionRequest, "mixture": MixtureRequest}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


async def read_json(request: Request, limit: int) -> bytes:
    remedy = "Upload the data to /v1/datasets, and name its columns."
    return b"".join([chunk async for chunk in _within(request, limit, remedy)])


async def save_upload(request: Request, limit: int, file: IO[bytes]) -> str | None:
    """Write the body, or its multipart field "file", to `file`. Returns the name it came with."""
    chunks = _within(request, limit, "Keep only the rows and columns to fit, or use Parquet.")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async for chunk in chunks:
            file.write(chunk)
        return None
    remedy = "Send one file, as with curl -F file=@data.csv; options go in the query string."
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=0).parse()  # type: ignore[arg-type]
    except MultiPartException as error:
        raise InputError("invalid_form", error.message, remedy, field="file") from None
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise InputError("missing_file", "The form has no field 'file'.", remedy, field="file")
        await to_thread.run_sync(shutil.copyfileobj, upload.file, file, 1 << 20)
        return upload.filename
    finally:
        await form.close()


def parse_json(adapter: TypeAdapter[Model], body: bytes) -> Model:
    """Pydantic spends memory on every fault, so the number of possible ones is bounded first."""
    if _count_parts(body) > MAX_JSON_PARTS < _count_parts(_JSON_STRING.sub(b"", body)):
        message = f"The JSON has more than {MAX_JSON_PARTS} keys, arrays and objects."
        raise LimitError("too_nested", message, "Give each column as one flat array.")
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        faults: list[Any] = error.errors(include_url=False)
    # A misspelt option often explains a missing one; in a union, the deepest fault is the real one.
    fault = max(faults, key=lambda fault: (fault["type"] == "extra_forbidden", len(fault["loc"])))
    raise _explain(fault, is_fit=adapter is FIT_REQUEST)


def _count_parts(json: bytes) -> int:
    return sum(map(json.count, (b"[", b"{", b":")))


def _explain(fault: Any, *, is_fit: bool) -> Exception:
    if fault["type"] == "json_invalid":
        return Refusal("malformed_json", f"{fault['msg']}.")
    if fault["type"].startswith("union_tag"):
        remedy = "Give 'regression' for curves through (x, y), or 'mixture' for groups in y."
        return InputError("invalid_option", "model is missing or unknown.", remedy, field="model")
    place = fault["loc"]
    model = _MODELS.get(place[0]) if place and is_fit else None
    if not place and "ctx" not in fault:
        return Refusal("malformed_json", "The body is not a JSON object.")
    place = place if model else ("body", *place)
    return invalid({**fault, "loc": place}, (model or PredictRequest).model_fields)


async def _within(request: Request, limit: int, remedy: str) -> AsyncIterator[bytes]:
    too_large = LimitError("too_large", f"The body is larger than {limit:,} bytes.", remedy)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk

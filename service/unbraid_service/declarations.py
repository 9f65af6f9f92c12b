"""What the routes declare for the OpenAPI spec, beyond what FastAPI sees by itself."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from unbraid.fits import AnyFit
from unbraid.requests import FitRequest, PredictRequest
from unbraid.subsets.fitset import SavedSet
from unbraid.wire import Problem
from unbraid_service.parsing import FromJob
from unbraid_service.problems import HEADERS, MEDIA_TYPE

Spec = dict[str, Any]

BYTES = "application/octet-stream"

_SCHEMAS = "#/components/schemas/"
_MEANINGS = {
    400: "The request is malformed.",
    401: "The key is missing or wrong.",
    403: "The key may only predict, or a server without keys was called from elsewhere.",
    404: "The id or name is unknown, expired or another owner's.",
    408: "The body stalled, or took too long to arrive.",
    409: "The job has no result, or the dataset is in use.",
    410: "The job's dataset was deleted.",
    413: "The input is past a limit.",
    422: "The data or an option cannot be used.",
    429: "The owner has too many queued jobs or stored bytes.",
    503: "Redis, the storage or the disk cannot be used or is full, or no worker is alive.",
}
_HEADERS = {
    "X-Request-ID": "The request's id in the server's log.",
    "Location": "The path of what was made.",
    "Retry-After": "Seconds to wait before trying again.",
    "WWW-Authenticate": "How to send the key.",
    "Content-Disposition": "A name for the file.",
}
_BINARY = {"type": "string", "format": "binary"}

_X = list(range(20))
_Y = [round((x if x % 5 in (0, 2, 3) else 10) + (x * 7 % 5 - 2) * (-1) ** x / 10, 1) for x in _X]
_WAITS = [51, 79, 54, 74, 62, 85, 55, 88, 85, 52, 83, 54, 84, 78, 47, 83, 52, 62, 84, 79]
FIT_EXAMPLES = {
    "Curves through inline rows": {"model": "regression", "x": _X, "y": _Y, "n_components": 2},
    "Groups in an inline column": {"model": "mixture", "y": _WAITS},
    "Curves in a dataset": {"model": "regression", "dataset": "ds_1", "x": "age", "y": "height"},
}
PREDICT_EXAMPLES = {
    "New rows": {"x": [4.5, 12], "y": [9.7, 12.2]},
    "Curves with 90% prediction intervals": {"x": [0, 10, 20], "quantiles": [0.05, 0.95]},
    "The rows of a dataset": {"dataset": "ds_1"},
}
MODEL_EXAMPLES = {"The fit of a job": {"job": "job_1"}}


def problems(*statuses: int) -> dict[int | str, Spec]:
    content = {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def file_reply(media_type: str) -> dict[int | str, Spec]:
    """A picture is also offered as plain bytes, which is all that some generated clients take."""
    if media_type.startswith("text/"):
        return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}
    return {200: {"content": {kind: {"schema": _BINARY} for kind in (media_type, BYTES)}}}


def json_body(schema: str, examples: Spec) -> Spec:
    """For a route that reads its body itself, to keep large ones off the event loop."""
    listed = {name: {"value": value} for name, value in examples.items()}
    content = {"schema": {"$ref": _SCHEMAS + schema}, "examples": listed}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def upload_body() -> Spec:
    form = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "text/csv": {"schema": {"type": "string"}, "example": "age,height\n3,96.1\n7,122.4\n"},
        BYTES: {"schema": _BINARY},
    }
    return {"requestBody": {"required": True, "content": content}}


def build(app: FastAPI, *, has_keys: bool) -> Spec:
    """FastAPI's spec, with the schemas that the helpers above refer to."""
    spec = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    schemas = spec["components"]["schemas"]
    named: Spec = {
        "FitRequest": FitRequest,
        "PredictRequest": PredictRequest,
        "ModelSource": FromJob | AnyFit | SavedSet,
        "Problem": Problem,
    }
    for name, kind in named.items():
        schema = TypeAdapter(kind).json_schema(ref_template=_SCHEMAS + "{model}")
        for part, definition in (schema.pop("$defs", {}) | {name: schema}).items():
            if part not in schemas:
                schemas[part] = definition
                _describe_defaults(definition)
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            _declare_headers(operation, method, path)
            if not has_keys:
                operation.pop("security", None)
    if not has_keys:
        del spec["components"]["securitySchemes"]
    return spec


def _declare_headers(operation: Spec, method: str, path: str) -> None:
    for status, reply in operation["responses"].items():
        names = ["X-Request-ID", *HEADERS.get(int(status), ())]
        if status.startswith("2") and method == "post" and path in ("/v1/jobs", "/v1/datasets"):
            names.append("Location")
        if "text/csv" in reply.get("content", ()):
            names.append("Content-Disposition")
        reply["headers"] = {
            name: {"description": _HEADERS[name], "schema": {"type": "string"}}
            for name in names
            if name in _HEADERS
        }


def _describe_defaults(schema: Spec) -> None:
    """Generators take a field that has a default for one that is always there."""
    for field in schema.get("properties", {}).values():
        if (default := field.pop("default", None)) is not None:
            told = f"{field.get('description', '')} By default `{json.dumps(default)}`."
            field["description"] = told.strip()

"""The OpenAPI spec. `python -m unbraid_service.spec` prints it."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from unbraid.requests import FitRequest, PredictRequest
from unbraid.wire import Problem
from unbraid_service.problems import MEDIA_TYPE

Spec = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_MEANINGS = {
    400: "The request is malformed.",
    401: "The key is missing or wrong.",
    403: "A server without keys was called from another origin or by a foreign host name.",
    404: "The id is unknown, expired or another key's.",
    409: "The job has no result, or the dataset is in use.",
    410: "The job's dataset was deleted.",
    413: "The input is past a limit.",
    422: "The data or an option cannot be used.",
    429: "The key has too many queued jobs or stored bytes.",
    503: "Redis is down or full, or no worker is alive. See Retry-After.",
}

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


def problems(*statuses: int) -> dict[int | str, Spec]:
    content = {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def file_reply(media_type: str) -> dict[int | str, Spec]:
    return {200: {"content": {media_type: {}}}}


def json_body(schema: str, examples: Spec) -> Spec:
    """For a route that reads its body itself, to keep large ones off the event loop."""
    listed = {name: {"value": value} for name, value in examples.items()}
    content = {"schema": {"$ref": _SCHEMAS + schema}, "examples": listed}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def upload_body() -> Spec:
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "text/csv": {"schema": {"type": "string"}, "example": "age,height\n3,96.1\n7,122.4\n"},
        "application/octet-stream": {"schema": file},
    }
    return {"requestBody": {"required": True, "content": content}}


def build(app: FastAPI, *, has_keys: bool) -> Spec:
    """FastAPI's spec, with the schemas that the helpers above refer to."""
    spec = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    schemas = spec["components"]["schemas"]
    named: Spec = {"FitRequest": FitRequest, "PredictRequest": PredictRequest, "Problem": Problem}
    for name, kind in named.items():
        schema = TypeAdapter(kind).json_schema(ref_template=_SCHEMAS + "{model}")
        for part, definition in (schema.pop("$defs", {}) | {name: schema}).items():
            schemas.setdefault(part, definition)
    if not has_keys:
        del spec["components"]["securitySchemes"]
        for operation in (entry for path in spec["paths"].values() for entry in path.values()):
            operation.pop("security", None)
    return spec


def as_text() -> str:
    from unbraid.jobs.settings import Settings
    from unbraid_service.app import create_app
    from unbraid_service.context import Service

    app = create_app(Service.of(Settings.load(redis_url="redis://unused", api_keys="unused")))
    return json.dumps(app.openapi(), indent=1, ensure_ascii=False)


if __name__ == "__main__":
    print(as_text())

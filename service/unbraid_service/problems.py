"""Every exception becomes a problem document here."""

from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from redis.exceptions import OutOfMemoryError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from unbraid.errors import InputError
from unbraid.jobs.logs import log_error
from unbraid.jobs.problems import Refusal, problem
from unbraid.requests import ROLES
from unbraid.wire import Problem

MEDIA_TYPE = "application/problem+json"

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "10"},
    503: {"Retry-After": "2"},
}


def problem_response(error: Exception) -> Response:
    document = _problem_of(error)
    headers = getattr(error, "headers", None) or _HEADERS.get(document.status)
    body = document.model_dump_json(exclude_none=True)
    return Response(body, document.status, headers, MEDIA_TYPE)


async def handle(_: Request, error: Exception) -> Response:
    return problem_response(error)


def invalid(fault: Any, names: Iterable[str] = ()) -> InputError:
    """One of pydantic's faults in plain words. `names` are the fields that the request may have."""
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        return cause
    name = str(fault["loc"][1])[:100]  # After the part of the request, or the model.
    if fault["type"] == "extra_forbidden":
        known = get_close_matches(name, names) or sorted(names)
        remedy = f"Use one of: {', '.join(known)}." if known else "See /docs for the options."
        return InputError("unknown_option", f"There is no option {name!r}.", remedy, field=name)
    if fault["type"] == "missing":
        return InputError("missing_option", f"{name} is missing.", f"Give {name}.", field=name)
    value, rows = fault["input"], [part + 1 for part in fault["loc"] if isinstance(part, int)]
    shown = f"a {type(value).__name__}" if isinstance(value, list | dict) else f"{value!r:.60}"
    message = f"{name} cannot {'hold' if rows else 'be'} {shown}."
    row = rows[0] if rows and name in ROLES else None
    return InputError("invalid_option", message, f"{fault['msg']}.", field=name, row=row)


def _problem_of(error: Exception) -> Problem:
    match error:
        case Refusal():
            return error.problem
        case InputError():
            return Problem.from_error(error)
        case RequestValidationError():
            return Problem.from_error(invalid(error.errors()[0]))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            detail = f"{error.detail.rstrip('.')}."
            return Problem.of(error.status_code, code, detail, "See /docs for the routes.")
        case ClientDisconnect():
            return Problem.of(400, "disconnected", "The request broke off.", "Send it again.")
        case RedisError():
            is_full = isinstance(error, OutOfMemoryError) or "OOM command" in str(error)
            return problem("store_full" if is_full else "store_unavailable")
        case MemoryError():
            return problem("out_of_memory")
    log_error("request raised", error)
    return problem("internal_error")

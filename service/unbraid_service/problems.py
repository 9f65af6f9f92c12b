"""Every exception becomes a problem document here."""

import errno
from http import HTTPStatus
from pathlib import Path

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from unbraid.errors import InputError
from unbraid.jobs.disk import Disk
from unbraid.jobs.logs import log_error
from unbraid.jobs.outages import diagnose
from unbraid.jobs.problems import Refusal, problem
from unbraid.wire import Problem
from unbraid_service.parsing import explain

MEDIA_TYPE = "application/problem+json"

HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "10"},
    503: {"Retry-After": "2"},
}


def problem_response(error: Exception, redis_folder: Path | None = None) -> Response:
    document = _problem_of(error)
    if document.code == "store_unavailable" and redis_folder and Disk.of(redis_folder).is_exhausted:
        document = problem("disk_full")
    headers = getattr(error, "headers", None) or HEADERS.get(document.status)
    body = document.model_dump_json(exclude_none=True)
    return Response(body, document.status, headers, MEDIA_TYPE)


async def handle(_: Request, error: Exception) -> Response:
    return problem_response(error)


def _problem_of(error: Exception) -> Problem:
    match error:
        case Refusal():
            return error.problem
        case InputError():
            return Problem.from_error(error)
        case RequestValidationError():
            fault = error.errors()[0]
            return Problem.from_error(explain(fault, fault["loc"][1:]))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            detail = f"{error.detail.rstrip('.')}."
            return Problem.of(error.status_code, code, detail, "See /docs for the routes.")
        case ClientDisconnect():
            return Problem.of(400, "disconnected", "The request broke off.", "Send it again.")
        case RedisError():
            return diagnose(error).problem
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return problem("disk_full")
        case MemoryError():
            return problem("out_of_memory")
    log_error("request raised", error)
    return problem("internal_error")

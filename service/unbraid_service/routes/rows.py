"""What a fit makes of rows: those that a job fitted, or new ones."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response

from unbraid.rows.added import Probability, RowOptions
from unbraid.wire import RowPage
from unbraid_service import rows
from unbraid_service.bodies import Body
from unbraid_service.context import Caller, DirectRoute, ModelName, Offset, TheErrand
from unbraid_service.declarations import PREDICT_EXAMPLES, file_reply, json_body, problems
from unbraid_service.errands import Errand
from unbraid_service.fits import OfJob, OfModel, Origin

MAX_PAGE_ROWS = 100_000

_BODY = json_body("PredictRequest", PREDICT_EXAMPLES)
_PAGE: dict[str, Any] = {"response_model": RowPage}
_CSV: dict[str, Any] = {"response_class": Response, "responses": file_reply("text/csv")}
_PROBLEMS = problems(400, 401, 403, 404, 408, 409, 410, 413, 422, 503)

predictions = APIRouter(responses=_PROBLEMS, route_class=DirectRoute)
router = APIRouter(responses=_PROBLEMS)


async def _own_rows(
    level: Annotated[Probability | None, Query(description="Adds the curves' bands.")] = None,
    simultaneous: Annotated[bool, Query(description="Bands that hold a whole curve.")] = False,
    quantiles: Annotated[list[Probability], Query(max_length=20)] = [],  # noqa: B006
) -> bytes:
    """The body of the prediction that names no rows, and so is for the job's own."""
    level = level or (0.95 if simultaneous else None)
    options = RowOptions(level=level, simultaneous=simultaneous, quantiles=quantiles)
    return options.model_dump_json().encode()


OwnRows = Annotated[bytes, Depends(_own_rows)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)]


@predictions.post("/v1/models/{name}/predict", tags=["models"], **_PAGE, openapi_extra=_BODY)
async def predict_with_model(
    errand: TheErrand,
    name: ModelName,
    offset: Offset = 0,
    limit: Limit = MAX_PAGE_ROWS,
) -> Response:
    """Apply the model to inline arrays or to a dataset."""
    return await _page(errand, OfModel(errand.account, name), await errand.body(), offset, limit)


@predictions.post("/v1/models/{name}/predict.csv", tags=["models"], **_CSV, openapi_extra=_BODY)
async def predict_csv_with_model(
    errand: TheErrand,
    name: ModelName,
) -> Response:
    """The same as `predict`, for all the rows at once."""
    return await _csv(errand, OfModel(errand.account, name), await errand.body())


@predictions.post("/v1/jobs/{job_id}/predict", tags=["results"], **_PAGE, openapi_extra=_BODY)
async def predict(
    errand: TheErrand, job_id: str, offset: Offset = 0, limit: Limit = MAX_PAGE_ROWS
) -> Response:
    """Apply the fit to inline arrays or to a dataset; with neither, to the job's own rows."""
    return await _page(errand, OfJob(errand.account, job_id), await errand.body(), offset, limit)


@predictions.post("/v1/jobs/{job_id}/predict.csv", tags=["results"], **_CSV, openapi_extra=_BODY)
async def predict_csv(
    errand: TheErrand,
    job_id: str,
) -> Response:
    """The same as `predict`, for all the rows at once."""
    return await _csv(errand, OfJob(errand.account, job_id), await errand.body())


@router.get("/v1/jobs/{job_id}/rows", tags=["results"], **_PAGE)
async def get_rows(
    account: Caller,
    errand: TheErrand,
    job_id: str,
    body: OwnRows,
    offset: Offset = 0,
    limit: Limit = 1000,
) -> Response:
    """The fitted rows as they were uploaded, each with its group."""
    return await _page(errand, OfJob(account, job_id), body, offset, limit)


@router.get("/v1/jobs/{job_id}/rows.csv", tags=["results"], **_CSV)
async def get_rows_csv(account: Caller, errand: TheErrand, job_id: str, body: OwnRows) -> Response:
    """All the fitted rows, each with its group."""
    return await _csv(errand, OfJob(account, job_id), body)


@router.get("/v1/jobs/{job_id}/subjects.csv", tags=["results"], **_CSV)
async def get_subjects_csv(account: Caller, errand: TheErrand, job_id: str) -> Response:
    """One row for each value of the fit's `group`, with its component."""
    write = partial(rows.subjects_as_csv, OfJob(account, job_id))
    return await errand.reply(write, _csv_headers(f"{job_id}-subjects"))


async def _page(errand: Errand, origin: Origin, body: Body, offset: int, limit: int) -> Response:
    write = partial(rows.as_page, origin, body, offset, limit)
    return await errand.reply(write, {"Content-Type": "application/json"})


async def _csv(errand: Errand, origin: Origin, body: Body) -> Response:
    return await errand.reply(partial(rows.as_csv, origin, body), _csv_headers(origin.name))


def _csv_headers(name: str) -> dict[str, str]:
    return {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{quote(name)}.csv"',
    }

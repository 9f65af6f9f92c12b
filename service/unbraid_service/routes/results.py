"""What can be had from a job that has succeeded: the fit, rows, predictions and pictures."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from unbraid.fits import AnyFit
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import JobRecord
from unbraid.tables.rows import Probability, RowOptions
from unbraid.wire import RowPage
from unbraid_service import rows, work
from unbraid_service.bodies import Body, read_json
from unbraid_service.context import KNOWN_QUERY, Caller, TheErrand, TheService
from unbraid_service.declarations import BYTES, PREDICT_EXAMPLES, file_reply, json_body, problems

MAX_PAGE_ROWS = 100_000

_PICTURES = {"svg": "image/svg+xml", "png": "image/png", "html": "text/html"}
_PICTURE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
_PREDICT_BODY = json_body("PredictRequest", PREDICT_EXAMPLES)
_PAGE: dict[str, Any] = {"response_model": RowPage, "responses": problems(400, 408, 410, 413)}
_CSV: dict[str, Any] = {
    "response_class": Response,
    "responses": file_reply("text/csv") | problems(400, 408, 410, 413),
}

router = APIRouter(
    tags=["results"], responses=problems(401, 403, 404, 409, 422, 503), dependencies=[KNOWN_QUERY]
)


def _succeeded(account: Caller, job_id: str) -> JobRecord:
    if (job := account.job(job_id)).status != "succeeded":
        raise Refusal("no_result", f"The job has no result: its status is {job.status}.")
    return job


async def _own_rows(
    level: Annotated[Probability | None, Query(description="Adds the curves' bands.")] = None,
    simultaneous: Annotated[bool, Query(description="Bands that hold a whole curve.")] = False,
    quantiles: Annotated[list[Probability], Query(max_length=20)] = [],  # noqa: B006
) -> bytes:
    """The body of the prediction that names no rows, and so is for the job's own."""
    level = level or (0.95 if simultaneous else None)
    options = RowOptions(level=level, simultaneous=simultaneous, quantiles=quantiles)
    return options.model_dump_json().encode()


async def _new_rows(request: Request, service: TheService, errand: TheErrand) -> Body:
    return await read_json(request, service.settings, errand.scratch)


Done = Annotated[JobRecord, Depends(_succeeded)]
OwnRows = Annotated[bytes, Depends(_own_rows)]
NewRows = Annotated[Body, Depends(_new_rows)]
Offset = Annotated[int, Query(ge=0, le=10**12)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)]


@router.get("/v1/jobs/{job_id}/result", response_model=AnyFit)
async def get_result(job: Done) -> Response:
    """The fit alone: the JSON that `unbraid.load` reads."""
    return Response(job.result, media_type="application/json")


@router.get("/v1/jobs/{job_id}/rows", **_PAGE)
async def get_rows(
    account: Caller,
    errand: TheErrand,
    job: Done,
    body: OwnRows,
    offset: Offset = 0,
    limit: Limit = 1000,
) -> Response:
    """The fitted rows as they were uploaded, each with its group."""
    return await predict(account, errand, job, body, offset, limit)


@router.get("/v1/jobs/{job_id}/rows.csv", **_CSV)
async def get_rows_csv(account: Caller, errand: TheErrand, job: Done, body: OwnRows) -> Response:
    """All the fitted rows, each with its group."""
    return await predict_csv(account, errand, job, body)


@router.post("/v1/jobs/{job_id}/predict", **_PAGE, openapi_extra=_PREDICT_BODY)
async def predict(
    account: Caller,
    errand: TheErrand,
    job: Done,
    body: NewRows,
    offset: Offset = 0,
    limit: Limit = MAX_PAGE_ROWS,
) -> Response:
    """Apply the fit to inline arrays or to a dataset; with neither, to the job's own rows."""
    write = partial(rows.as_page, account, job, body, offset, limit)
    return await errand.reply(write, {"Content-Type": "application/json"})


@router.post("/v1/jobs/{job_id}/predict.csv", **_CSV, openapi_extra=_PREDICT_BODY)
async def predict_csv(account: Caller, errand: TheErrand, job: Done, body: NewRows) -> Response:
    """The same as `predict`, for all the rows at once."""
    headers = {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{job.id}.csv"',
    }
    return await errand.reply(partial(rows.as_csv, account, job, body), headers)


def _add_picture(file: str, kind: str) -> None:
    async def picture(account: Caller, errand: TheErrand, job: Done) -> Response:
        content = await errand.run(work.draw, account, job, kind)
        headers = {"Content-Security-Policy": _PICTURE_POLICY}
        as_bytes = kind != "html" and errand.request.headers.get("accept") == BYTES
        return Response(content, media_type=BYTES if as_bytes else _PICTURES[kind], headers=headers)

    path, replies = f"/v1/jobs/{{job_id}}/{file}.{kind}", file_reply(_PICTURES[kind])
    router.get(path, name=f"get_{file}_{kind}", response_class=Response, responses=replies)(picture)


_add_picture("plot", "svg")
_add_picture("plot", "png")
_add_picture("report", "html")

"""What can be had from a job that has succeeded: the fit, rows, predictions and pictures."""

from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import JobRecord
from unbraid.results import AnyFit
from unbraid.tables.rows import Probability, RowOptions
from unbraid.wire import RowPage
from unbraid_service import work
from unbraid_service.bodies import read_json
from unbraid_service.context import Caller, TheService
from unbraid_service.spec import PREDICT_EXAMPLES, file_reply, json_body, problems

MAX_PAGE_ROWS = 100_000

_PICTURES = {"svg": "image/svg+xml", "png": "image/png", "html": "text/html"}
_PICTURE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
_PREDICT_BODY = json_body("PredictRequest", PREDICT_EXAMPLES)
_PAGE: dict[str, Any] = {"response_model": RowPage, "responses": problems(400, 410, 413)}
_CSV: dict[str, Any] = {
    "response_class": Response,
    "responses": file_reply("text/csv") | problems(400, 410, 413),
}

router = APIRouter(tags=["results"], responses=problems(401, 403, 404, 409, 422, 503))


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


async def _new_rows(request: Request, service: TheService) -> bytes:
    return await read_json(request, service.settings.max_json_bytes)


async def _scratch_file() -> AsyncIterator[Path]:
    """It lasts until the response has been sent."""
    with NamedTemporaryFile(prefix="unbraid-") as file:
        yield Path(file.name)


Done = Annotated[JobRecord, Depends(_succeeded)]
OwnRows = Annotated[bytes, Depends(_own_rows)]
NewRows = Annotated[bytes, Depends(_new_rows)]
Scratch = Annotated[Path, Depends(_scratch_file)]
Offset = Annotated[int, Query(ge=0, le=10**12)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)]


@router.get("/v1/jobs/{job_id}/result", response_model=AnyFit)
async def get_result(job: Done) -> Response:
    """The fit alone: the JSON that `unbraid.load` reads."""
    return Response(job.result, media_type="application/json")


@router.get("/v1/jobs/{job_id}/rows", **_PAGE)
async def get_rows(
    account: Caller,
    service: TheService,
    job: Done,
    body: OwnRows,
    offset: Offset = 0,
    limit: Limit = 1000,
) -> Response:
    """The fitted rows as they were uploaded, each with its group."""
    return await predict(account, service, job, body, offset, limit)


@router.get("/v1/jobs/{job_id}/rows.csv", **_CSV)
async def get_rows_csv(
    account: Caller, service: TheService, job: Done, body: OwnRows, path: Scratch
) -> Response:
    """All the fitted rows, each with its group."""
    return await predict_csv(account, service, job, body, path)


@router.post("/v1/jobs/{job_id}/predict", **_PAGE, openapi_extra=_PREDICT_BODY)
async def predict(
    account: Caller,
    service: TheService,
    job: Done,
    body: NewRows,
    offset: Offset = 0,
    limit: Limit = MAX_PAGE_ROWS,
) -> Response:
    """Apply the fit to inline arrays or to a dataset; with neither, to the job's own rows."""
    page = await service.helpers.run_if_heavy(work.row_page, account, job, body, offset, limit)
    return Response(page, media_type="application/json")


@router.post("/v1/jobs/{job_id}/predict.csv", **_CSV, openapi_extra=_PREDICT_BODY)
async def predict_csv(
    account: Caller, service: TheService, job: Done, body: NewRows, path: Scratch
) -> Response:
    """The same as `predict`, for all the rows at once."""
    await service.helpers.run_if_heavy(work.write_rows, account, job, body, path)
    return FileResponse(path, media_type="text/csv", filename=f"{job.id}.csv")


def _add_picture(file: str, kind: str) -> None:
    async def picture(account: Caller, service: TheService, job: Done) -> Response:
        content = await service.helpers.run(work.draw, account, job, kind)
        headers = {"Content-Security-Policy": _PICTURE_POLICY}
        return Response(content, media_type=_PICTURES[kind], headers=headers)

    path, replies = f"/v1/jobs/{{job_id}}/{file}.{kind}", file_reply(_PICTURES[kind])
    router.get(path, name=f"get_{file}_{kind}", response_class=Response, responses=replies)(picture)


_add_picture("plot", "svg")
_add_picture("plot", "png")
_add_picture("report", "html")

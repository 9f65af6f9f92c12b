"""Jobs, from submission to deletion."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from unbraid.jobs.logs import log
from unbraid.jobs.outages import tolerated
from unbraid.jobs.records import JobFilter, JobRecord
from unbraid.options import Label
from unbraid.wire import ENDED, Job, JobPage, Status
from unbraid_service import work
from unbraid_service.context import (
    Caller,
    Cursor,
    IdempotencyKey,
    Limit,
    TheErrand,
    TheService,
    Wait,
    location,
)
from unbraid_service.declarations import FIT_EXAMPLES, json_body, problems

router = APIRouter(tags=["jobs"], responses=problems(401, 403, 422, 503))


@router.post(
    "/v1/jobs",
    status_code=202,
    response_model=Job,
    response_description="The job, which has not ended yet.",
    responses={200: {"model": Job, "description": "The job, which has ended."}}
    | problems(400, 404, 408, 410, 413, 429),
    openapi_extra=json_body("FitRequest", FIT_EXAMPLES),
)
async def submit_job(
    account: Caller,
    service: TheService,
    errand: TheErrand,
    request: Request,
    key: IdempotencyKey,
    wait: Wait,
) -> Response:
    """Queue a fit, on a dataset or on inline arrays. What cannot be fitted is refused here."""
    job = await errand.run_if_heavy(work.submit, account, await errand.body(), key)
    log("job accepted", job_id=job.id, rows=job.rows)
    if wait:
        with tolerated():  # It is stored, whatever happens next.
            job = await service.endings.wait(account, job.id, wait)
    response = _reply(job, 200 if job.status in ENDED else 202)
    response.headers["Location"] = location(request, "jobs", job.id)
    return response


@router.get("/v1/jobs")
def list_jobs(
    account: Caller,
    status: Status | None = None,
    name: Label | None = None,
    tag: Annotated[list[Label], Query(description="Repeat it for jobs that have all.")] = [],  # noqa: B006
    dataset: Label | None = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> JobPage:
    """The caller's jobs, newest first, without their results."""
    return account.jobs(status, limit, cursor, JobFilter(name, dataset, tag))


@router.get("/v1/jobs/{job_id}", response_model=Job, responses=problems(404))
async def get_job(account: Caller, service: TheService, job_id: str, wait: Wait) -> Response:
    return _reply(await service.endings.wait(account, job_id, wait))


@router.post("/v1/jobs/{job_id}/cancel", response_model=Job, responses=problems(404))
def cancel_job(account: Caller, job_id: str) -> Response:
    """Stop a queued or running job. One that has ended stays as it is."""
    return _reply(account.cancel(job_id))


@router.delete("/v1/jobs/{job_id}", status_code=204, responses=problems(404))
def delete_job(account: Caller, job_id: str) -> None:
    """Delete a job with its result and inline rows, stopping it if it has not ended."""
    account.delete_job(job_id)


def _reply(job: JobRecord, status: int = 200) -> Response:
    return Response(job.document(), status, media_type="application/json")

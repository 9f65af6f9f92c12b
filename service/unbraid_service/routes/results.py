"""The fit of a job that has succeeded, and its pictures."""

from functools import partial

from fastapi import APIRouter, Response

from unbraid.fits import AnyFit
from unbraid.subsets.fitset import SavedSet
from unbraid.wire import SubsetPage
from unbraid_service import work
from unbraid_service.context import Caller, Limit, Offset, SubsetName, TheErrand
from unbraid_service.declarations import BYTES, file_reply, problems
from unbraid_service.fits import OfAnyJob, OfJob

_PICTURES = {"svg": "image/svg+xml", "png": "image/png", "html": "text/html"}
_PICTURE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"

router = APIRouter(tags=["results"], responses=problems(401, 403, 404, 409, 422, 503))


@router.get("/v1/jobs/{job_id}/result", response_model=AnyFit | SavedSet)
async def get_result(
    account: Caller, errand: TheErrand, job_id: str, subset: SubsetName = None
) -> Response:
    """The fit alone, or with `by` all the fits: the JSON that `unbraid.load` reads."""
    write = partial(work.as_json, OfJob(account, job_id), subset)
    return await errand.reply(write, {"Content-Type": "application/json"})


@router.get("/v1/jobs/{job_id}/subsets")
def list_subsets(
    account: Caller, job_id: str, offset: Offset = 0, limit: Limit = 1000
) -> SubsetPage:
    """A line for each subset of a job with `by`, also while it runs."""
    return OfAnyJob(account, job_id).subsets(offset, limit)


def _add_picture(file: str, kind: str) -> None:
    async def picture(
        account: Caller, errand: TheErrand, job_id: str, subset: SubsetName = None
    ) -> Response:
        content = await errand.run(work.draw, account, job_id, kind, subset)
        headers = {"Content-Security-Policy": _PICTURE_POLICY}
        as_bytes = kind != "html" and errand.request.headers.get("accept") == BYTES
        return Response(content, media_type=BYTES if as_bytes else _PICTURES[kind], headers=headers)

    path, replies = f"/v1/jobs/{{job_id}}/{file}.{kind}", file_reply(_PICTURES[kind])
    router.get(path, name=f"get_{file}_{kind}", response_class=Response, responses=replies)(picture)


_add_picture("plot", "svg")
_add_picture("plot", "png")
_add_picture("report", "html")

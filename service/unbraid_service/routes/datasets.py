"""Uploaded tables."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from unbraid.tables import ReadOptions
from unbraid.wire import Dataset, DatasetPage
from unbraid_service import work
from unbraid_service.bodies import save_upload
from unbraid_service.context import (
    Caller,
    Cursor,
    IdempotencyKey,
    Limit,
    TheErrand,
    TheService,
    location,
)
from unbraid_service.declarations import problems, upload_body

_LONGEST_NAME = 255

router = APIRouter(tags=["datasets"], responses=problems(401, 403, 422, 503))


class UploadOptions(ReadOptions):
    name: Annotated[str, Field(max_length=_LONGEST_NAME)] | None = None
    """What to call the dataset; by default the file's name in the form."""


@router.post(
    "/v1/datasets",
    status_code=201,
    responses=problems(400, 408, 413, 429),
    openapi_extra=upload_body(),
)
async def upload_dataset(
    account: Caller,
    service: TheService,
    errand: TheErrand,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    key: IdempotencyKey,
) -> Dataset:
    """Upload CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not."""
    await to_thread.run_sync(account.require_room)
    reading = ReadOptions(**options.model_dump(exclude={"name"}))
    path, sent_as = await save_upload(request, service.settings, errand.scratch)
    name = (options.name or sent_as or "")[:_LONGEST_NAME] or None
    dataset = await errand.run(work.add_dataset, account, path, name, reading, key)
    response.headers["Location"] = location(request, "datasets", dataset.id)
    return dataset


@router.get("/v1/datasets")
def list_datasets(account: Caller, limit: Limit = 50, cursor: Cursor = None) -> DatasetPage:
    """The caller's datasets, newest first."""
    return account.datasets(limit, cursor)


@router.get("/v1/datasets/{dataset_id}", responses=problems(404))
def get_dataset(account: Caller, dataset_id: str) -> Dataset:
    return account.dataset(dataset_id)


@router.delete("/v1/datasets/{dataset_id}", status_code=204, responses=problems(404, 409))
def delete_dataset(account: Caller, dataset_id: str) -> None:
    """Refused while a queued or running job needs it. Jobs that have ended keep their results."""
    account.delete_dataset(dataset_id)

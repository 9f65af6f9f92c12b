"""Named models."""

from functools import partial

from fastapi import APIRouter, Response

from unbraid.fits import AnyFit
from unbraid.jobs.models import Models
from unbraid.subsets.fitset import SavedSet
from unbraid.wire import Model, ModelPage, SubsetPage
from unbraid_service import work
from unbraid_service.context import (
    Caller,
    Cursor,
    Limit,
    ModelName,
    Offset,
    SubsetName,
    TheErrand,
)
from unbraid_service.declarations import MODEL_EXAMPLES, json_body, problems
from unbraid_service.fits import OfModel

router = APIRouter(tags=["models"], responses=problems(401, 403, 422, 503))


@router.put(
    "/v1/models/{name}",
    status_code=201,
    response_description="The model, which is new.",
    responses={200: {"model": Model, "description": "The model, which has replaced another."}}
    | problems(400, 404, 408, 409, 413, 429),
    openapi_extra=json_body("ModelSource", MODEL_EXAMPLES),
)
async def put_model(
    account: Caller, errand: TheErrand, name: ModelName, response: Response
) -> Model:
    """Keep a job's fit, or a saved fit, under a name. It replaces a model of that name at once."""
    model, has_replaced = await errand.run(work.put_model, account, name, await errand.body())
    response.status_code = 200 if has_replaced else 201
    return model


@router.get("/v1/models")
def list_models(account: Caller, limit: Limit = 50, cursor: Cursor = None) -> ModelPage:
    """The caller's models, newest first."""
    return Models(account).page(limit, cursor)


@router.get("/v1/models/{name}", responses=problems(404))
def get_model(account: Caller, name: ModelName) -> Model:
    return Models(account).get(name)


@router.get(
    "/v1/models/{name}/result", response_model=AnyFit | SavedSet, responses=problems(404, 409)
)
async def get_model_result(
    account: Caller, errand: TheErrand, name: ModelName, subset: SubsetName = None
) -> Response:
    """The fit: the JSON that `unbraid.load` reads."""
    write = partial(work.as_json, OfModel(account, name), subset)
    return await errand.reply(write, {"Content-Type": "application/json"})


@router.get("/v1/models/{name}/subsets", responses=problems(404))
def list_model_subsets(
    account: Caller, name: ModelName, offset: Offset = 0, limit: Limit = 1000
) -> SubsetPage:
    """A line for each subset, if the model is a fit for each."""
    return OfModel(account, name).subsets(offset, limit)


@router.delete("/v1/models/{name}", status_code=204, responses=problems(404))
def delete_model(account: Caller, name: ModelName) -> None:
    Models(account).delete(name)

"""For monitors and load balancers."""

from importlib.metadata import version

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from unbraid.jobs.problems import Refusal
from unbraid.wire import Health, Readiness
from unbraid_service.context import Caller, TheService
from unbraid_service.declarations import file_reply, problems

VERSION = version("unbraid")

router = APIRouter(tags=["health"], responses=problems(403))


@router.get("/healthz")
async def health() -> Health:
    """200 while the API is alive."""
    return Health(version=VERSION)


@router.get("/readyz", responses=problems(503))
def readiness(service: TheService) -> Readiness:
    """200 when a job would be run: there is room, the storage answers, and a worker is alive."""
    workers = service.store.census().workers
    service.store.require_room()
    if storage := service.store.storage:
        storage.check()
    if not workers:
        raise Refusal("no_workers")
    return Readiness(workers=workers)


@router.get("/metrics", response_class=Response, responses=file_reply("text/plain") | problems(401))
def metrics(_: Caller, service: TheService) -> Response:
    """Prometheus metrics."""
    return Response(service.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

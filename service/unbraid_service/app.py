"""The FastAPI app: its routes, the page, and what runs in the background."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path

from anyio import to_thread
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from unbraid.errors import InputError
from unbraid.jobs.outages import tolerated
from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import SWEEP_SECONDS
from unbraid.record import Record
from unbraid.subsets.fitset import from_json
from unbraid.wire import Document
from unbraid_service import declarations, keys, problems, work
from unbraid_service.context import Service
from unbraid_service.gate import Gate
from unbraid_service.routes import datasets, health, jobs, models, results, rows
from unbraid_service.scratch import Scratch, remove_orphans

_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_THREADS = 200  # Each waits on Redis, so in an outage many are held at once.


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="unbraid",
        summary="Separate mixed data into its hidden curves and groups.",
        version=health.VERSION,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), problems.handle),
    )
    app.state.service = service
    app.add_middleware(Gate, service=service)
    for router in (health.router, rows.predictions):  # First, since they must be quick.
        app.include_router(router)
    for module in (jobs, datasets, results, rows, models):
        app.include_router(module.router)
    app.add_route("/", partial(_page_file, _PAGE / "index.html"), include_in_schema=False)
    for file in _PAGE.iterdir():
        app.add_route(f"/{file.name}", partial(_page_file, file), include_in_schema=False)
    build_spec = partial(declarations.build, app, has_keys=service.settings.has_keys)
    app.openapi = cache(build_spec)  # type: ignore[method-assign]
    return app


async def _page_file(file: Path, _: Request) -> FileResponse:
    return FileResponse(file, headers={"Content-Security-Policy": _PAGE_POLICY})


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    to_thread.current_default_thread_limiter().total_tokens = _THREADS
    work.warm_up()
    _build_schemas(app)
    gc.freeze()  # Collections then skip the libraries, and pause no request.
    with tolerated():
        keys.carry_over(service.store)
    service.endings.start()
    chores = _prepare(service), _sweep(service), _sweep_storage(service)
    tasks = list(map(asyncio.create_task, chores))
    yield
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _build_schemas(app: FastAPI) -> None:
    """Before any thread can: pydantic reads docstrings with `ast.parse`, which threads break."""
    kinds: list[type[BaseModel]] = [Record, Document]
    for kind in kinds:
        kind.model_rebuild()
        kinds += kind.__subclasses__()
    with suppress(InputError):
        from_json("{}")
    app.openapi()


async def _prepare(service: Service) -> None:
    await to_thread.run_sync(remove_orphans)
    with Scratch() as scratch:
        await service.helpers.run("", scratch.folder, work.warm_up_helper)


async def _sweep(service: Service) -> None:
    """Workers sweep too; this one goes on when they are all down."""
    while True:
        with tolerated():
            await to_thread.run_sync(service.store.sweep)
            await to_thread.run_sync(service.store.reclaim_disk)
            await to_thread.run_sync(keys.carry_over, service.store)  # Other APIs may lag behind.
        await asyncio.sleep(SWEEP_SECONDS)


async def _sweep_storage(service: Service) -> None:
    """Apart from the sweep, which a slow storage must not hold up."""
    while True:
        with tolerated(), suppress(Refusal):
            await to_thread.run_sync(service.store.delete_loose_files)
        await asyncio.sleep(SWEEP_SECONDS)

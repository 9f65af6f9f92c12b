"""What the routes depend on: the service's parts, the caller's account, and request headers."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, Header, Path, Query, Request
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Receive, Scope, Send

from unbraid.jobs.account import Account
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import Store
from unbraid_service.endings import Endings
from unbraid_service.errands import Errand
from unbraid_service.helpers import Helpers
from unbraid_service.keys import accounts, digest
from unbraid_service.metrics import Metrics
from unbraid_service.parsing import unknown_option
from unbraid_service.scratch import Scratch

MAX_WAIT_SECONDS = 300
_PATIENCE_SECONDS = 1.5  # With Redis, so that an outage gets its answer within two.


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    endings: Endings
    helpers: Helpers
    exporters: Helpers
    metrics: Metrics
    accounts: Mapping[str, Account]  # By the digest of the key.

    @classmethod
    def of(cls, settings: Settings) -> Self:
        store = Store(settings, _PATIENCE_SECONDS)
        helpers, exporters = Helpers(most=4, share=3), Helpers(most=4, share=2)
        endings, metrics = Endings(settings), Metrics(store)
        return cls(settings, store, endings, helpers, exporters, metrics, accounts(store))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


class _Admission(HTTPBearer):
    """The caller's account, once its key, its rights and the query's names have been checked.

    It is one dependency, with none below it, since FastAPI takes some 50 µs over each.
    """

    async def __call__(self, request: Request) -> Account:  # type: ignore[override]
        service, route = await _service(request), request.scope["route"].path
        account: Account | None = Account(service.store, "local")
        if service.accounts:
            given = await super().__call__(request)
            account = service.accounts.get(digest(given.credentials)) if given else None
        if account is None:
            raise Refusal("unauthorized")
        if account.only_predicts and not route.endswith(("/predict", "/predict.csv")):
            raise Refusal("predict_only")
        if request.scope["query_string"] and route.startswith("/v1/"):
            _require_known_query(request)
        return account


def _require_known_query(request: Request) -> None:
    """A misspelt parameter is refused, where ignoring it would answer another question."""
    operation = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            raise unknown_option(name, known)


_admission = _Admission(
    scheme_name="HTTPBearer",
    description="One of the server's keys, if it has any.",
    auto_error=False,
)
Caller = Annotated[Account, Depends(_admission)]


async def _errand(request: Request, account: Caller) -> AsyncIterator[Errand]:
    """It lasts until the response has been sent."""
    service = await _service(request)
    with Scratch() as scratch:
        helpers = service.helpers, service.exporters
        yield Errand(request, account, scratch, *helpers, service.settings.stall_seconds)


class DirectRoute(APIRoute):
    """For an endpoint that takes an errand and its path's parameters, and defaults the rest.

    Without a query string it is called directly. FastAPI would take a fifth of a prediction's time.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"] or scope["method"] not in (self.methods or ()):
            return await super().handle(scope, receive, send)
        request = Request(scope, receive)
        async with asynccontextmanager(_errand)(request, await _admission(request)) as errand:
            response = await self.endpoint(errand, **scope["path_params"])
            await response(scope, receive, send)
        return None


async def _wait(
    request: Request,
    _: Annotated[
        str,
        Header(
            alias="Prefer",
            description=f"`wait=N` waits up to N seconds, at most {MAX_WAIT_SECONDS}, for the end.",
            examples=["wait=30"],
        ),
    ] = "",
) -> float:
    """RFC 7240: a preference that is not understood is ignored."""
    prefer = ",".join(request.headers.getlist("prefer"))
    match = re.search(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(match[1]), MAX_WAIT_SECONDS) if match else 0


async def _idempotency_key(
    value: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="A repeat with the same key gets what the first request made.",
        ),
    ] = "",
) -> str | None:
    if quoted := re.fullmatch(r'"(.*)"', value):  # The header's standard form is a quoted string.
        value = re.sub(r"\\(.)", r"\1", quoted[1])
    return digest(value) if value else None


def location(request: Request, collection: str, record_id: str) -> str:
    return f"{request.scope['root_path']}/v1/{collection}/{record_id}"


TheService = Annotated[Service, Depends(_service)]
TheErrand = Annotated[Errand, Depends(_errand)]
Wait = Annotated[float, Depends(_wait)]
IdempotencyKey = Annotated[str | None, Depends(_idempotency_key)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
Offset = Annotated[int, Query(ge=0, le=10**12)]
SubsetName = Annotated[str | None, Query(description="With `by`: the one subset that is wanted.")]
ModelName = Annotated[str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,15}$", description="The last page's `next_cursor`.")
]

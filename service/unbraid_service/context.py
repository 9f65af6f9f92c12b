"""What the routes depend on: the service's parts, the caller's account, and request headers."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Self

from fastapi import Depends, Header, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from unbraid.jobs.account import Account
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import Store
from unbraid_service.endings import Endings
from unbraid_service.helpers import Helpers
from unbraid_service.metrics import Metrics

MAX_WAIT_SECONDS = 300
_PATIENCE_SECONDS = 1.5  # With Redis, so that an outage gets its answer within two.

_bearer = HTTPBearer(auto_error=False, description="One of the server's keys, if it has any.")


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    endings: Endings
    helpers: Helpers
    metrics: Metrics
    owners: frozenset[str]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        owners = frozenset(digest(key.get_secret_value()) for key in settings.api_keys)
        store = Store(settings, _PATIENCE_SECONDS)
        return cls(settings, store, Endings(settings), Helpers(), Metrics(store), owners)


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _account(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Account:
    """Keys are compared and stored only as digests, so neither timing nor Redis reveals one."""
    service = await _service(request)
    if not service.owners:
        return Account(service.store, "local")
    if credentials is None or (owner := digest(credentials.credentials)) not in service.owners:
        raise Refusal("unauthorized")
    return Account(service.store, owner)


async def _wait(
    prefer: Annotated[
        str,
        Header(
            alias="Prefer",
            description=f"`wait=N` waits up to N seconds, at most {MAX_WAIT_SECONDS}, for the end.",
            examples=["wait=30"],
        ),
    ] = "",
) -> float:
    """RFC 7240: a preference that is not understood is ignored."""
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
    return digest(value) if value else None


TheService = Annotated[Service, Depends(_service)]
Caller = Annotated[Account, Depends(_account)]
Wait = Annotated[float, Depends(_wait)]
IdempotencyKey = Annotated[str | None, Depends(_idempotency_key)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,15}$", description="The last page's `next_cursor`.")
]

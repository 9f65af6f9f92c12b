"""Clients of the HTTP API, blocking and asynchronous."""

from unbraid.client.clients import AsyncClient, Client
from unbraid.client.errors import (
    AccessError,
    ConflictError,
    JobError,
    NotFoundError,
    ServiceError,
    UnavailableError,
    WaitTimeoutError,
)

__all__ = [
    "AccessError",
    "AsyncClient",
    "Client",
    "ConflictError",
    "JobError",
    "NotFoundError",
    "ServiceError",
    "UnavailableError",
    "WaitTimeoutError",
]

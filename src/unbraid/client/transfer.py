"""One call to the API, with retries, written without any I/O.

A flow is a generator that yields steps and is sent their outcomes. The two clients differ only in
how they carry out a step, so everything else is written once.
"""

import io
import math
import os
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from unbraid.client.errors import UnavailableError, from_failure, from_response
from unbraid.errors import InputError
from unbraid.loopback import is_loopback

T = TypeVar("T")
Document = TypeVar("Document", bound=BaseModel)

_CHUNK = 1 << 20
_LONGEST_PAUSE = 5.0
_FIRST_CONTACT = 2.0  # A server that has never answered is more likely mistyped than restarting.


@dataclass(frozen=True)
class Send:
    """Send the request. A successful reply's body goes to `sink`, if there is one."""

    request: httpx.Request
    sink: Path | None = None


Step = Send | float | Callable[[], Any]  # A request, a pause in seconds, or work for the CPU.
Flow = Generator[Step, Any, T]


class Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    """An upload that goes in chunks, and from the start again at each retry."""

    def __init__(self, content: Path | bytes) -> None:
        self.content = content
        self.size = len(content) if isinstance(content, bytes) else content.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        content = self.content
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class Connection:
    """Where the server is, and how long to keep trying it."""

    def __init__(self, url: str | None, api_key: str | None, timeout: float, retry_for: float):
        self.url = _server_url(url or os.environ.get("UNBRAID_URL", ""))
        key = (api_key or os.environ.get("UNBRAID_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            message = "The API key holds characters that no key has."
            raise InputError("invalid_option", message, "Copy it again.", field="api_key")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._timeout, self._retry_for, self._has_answered = timeout, retry_for, False

    def direct(self, transport: Callable[[], T]) -> T | None:
        """A transport past the environment's proxy, if the server is on this machine."""
        return transport() if is_loopback(httpx.URL(self.url).host) else None

    def request(
        self, method: str, path: str, *, wait: int = 0, body: Body | None = None, **parts: Any
    ) -> httpx.Request:
        """`wait` lets the server hold its reply for that many seconds, until the job ends."""
        headers = dict(self._headers)
        if method == "POST":
            headers["Idempotency-Key"] = str(uuid.uuid4())
        if wait:
            headers["Prefer"] = f"wait={wait}"
        if "params" in parts:
            parts["params"] = {k: v for k, v in parts["params"].items() if v is not None}
        timeout = httpx.Timeout(
            self._timeout, read=self._timeout + wait, connect=min(self._timeout, 10)
        )
        extensions = {"timeout": timeout.as_dict()}
        request = httpx.Request(
            method, self.url + path, headers=headers, extensions=extensions, **parts
        )
        if body:
            request.headers["Content-Length"] = str(body.size)
            request.headers["Content-Type"] = "application/octet-stream"
            request.stream = body
        return request

    def send(
        self, request: httpx.Request, sink: Path | None = None, at_most: float = math.inf
    ) -> Flow[httpx.Response]:
        """Send until the server answers. A repeat is safe: it has the same idempotency key.

        The time for repeats runs from the first failure, and counts the tries with the pauses.
        """
        failed_at, pause = None, 0.1
        while True:
            patience, asked = min(self._retry_for, at_most), ""
            try:
                response: httpx.Response = yield Send(request, sink)
            except httpx.RequestError as failure:
                error: Exception = from_failure(failure, request.url)
                if (
                    isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
                    and not self._has_answered
                ):
                    patience = min(patience, _FIRST_CONTACT)
            else:
                self._has_answered = True
                was_deleted = (
                    failed_at and request.method == "DELETE" and response.status_code == 404
                )
                if response.is_success or was_deleted:
                    return response
                error, asked = from_response(response), response.headers.get("Retry-After", "")
            delay = max(float(asked) if asked.isdecimal() else 0, pause * random.uniform(0.5, 1))
            failed_at = failed_at or time.monotonic()
            is_late = time.monotonic() + delay > failed_at + patience
            if is_late or not isinstance(error, UnavailableError):
                raise error
            yield delay
            pause = min(2 * pause, _LONGEST_PAUSE)

    def fetch(self, kind: type[Document], method: str, path: str, **parts: Any) -> Flow[Document]:
        response = yield from self.send(self.request(method, path, **parts))
        try:
            return kind.model_validate_json(response.content)
        except ValidationError as error:
            raise from_response(response) from error


def _server_url(url: str) -> str:
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 1 << 16:
            return url.rstrip("/")
    except httpx.InvalidURL:
        pass
    message = f"{url!r} is not the URL of a server." if url else "No server was named."
    remedy = "Give a URL such as http://localhost:8000, or set UNBRAID_URL."
    raise InputError("invalid_option", message, remedy, field="url")

"""A request's work. It moves to a helper if it is heavy, and stops when the caller leaves."""

import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import anyio
from anyio import to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from unbraid.jobs.account import Account
from unbraid.jobs.problems import Refusal
from unbraid_service.bodies import Body, read_json
from unbraid_service.helpers import LONGEST_SECONDS, Heavy, Helpers
from unbraid_service.scratch import Scratch

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Writer = Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class Errand:
    """Run work only once the request's body has been read."""

    request: Request
    account: Account
    scratch: Scratch
    helpers: Helpers
    exporters: Helpers  # Apart, since they go at the caller's pace.
    stall_seconds: float

    async def body(self) -> Body:
        """The request's JSON."""
        return await read_json(self.request, self.account.store.settings, self.scratch)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        with anyio.move_on_after(LONGEST_SECONDS):
            async with _beside(self.watch_caller):
                work = partial(function, *arguments)
                return await self.helpers.run(self.account.owner, self.scratch.folder, work)
        raise Refusal("interrupted")

    async def run_if_heavy(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Try `function` in a thread, and move it to a helper if it calls `weigh` on much data."""
        try:
            return await to_thread.run_sync(function, *arguments)
        except Heavy:
            return await self.run(function, *arguments)

    async def reply(self, write: Writer, headers: Mapping[str, str]) -> Response:
        """What `write` yields: at once if it is light, and otherwise as it is made."""
        try:
            return Response(await to_thread.run_sync(lambda: b"".join(write())), headers=headers)
        except Heavy:
            return _Relay(self, write, headers)

    async def watch_caller(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        raise ClientDisconnect


class _Relay(StreamingResponse):
    """From a helper through a pipe, so the helper works no faster than the caller reads.

    A fault before the first byte is answered as usual. After that, the reply breaks off.
    """

    def __init__(self, errand: Errand, write: Writer, headers: Mapping[str, str]) -> None:
        super().__init__((), headers=headers)
        self._errand, self._write = errand, write

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        errand, folder = self._errand, self._errand.scratch.folder
        os.mkfifo(pipe := folder / "reply")
        reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        errand.scratch.callback(os.close, reading)
        held_open = errand.scratch.enter_context(pipe.open("wb"))

        async def produce() -> None:
            fill = partial(_fill, pipe, self._write)
            await errand.exporters.run(errand.account.owner, folder, fill)
            held_open.close()  # Only success ends the stream.

        async with _beside(errand.watch_caller, produce):
            chunk = await _read(reading)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while chunk:
                with anyio.move_on_after(errand.stall_seconds) as wait:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                if wait.cancelled_caught:
                    raise Refusal("too_slow")
                chunk = await _read(reading)
        await send({"type": "http.response.body", "body": b""})


def _fill(pipe: Path, write: Writer) -> None:
    with pipe.open("wb") as file:
        file.writelines(write())


async def _read(descriptor: int) -> bytes:
    with anyio.move_on_after(LONGEST_SECONDS):
        await anyio.wait_readable(descriptor)
        return os.read(descriptor, 1 << 16)
    raise Refusal("interrupted")


@asynccontextmanager
async def _beside(*tasks: Callable[[], Coroutine[Any, Any, Any]]) -> AsyncIterator[None]:
    """Run `tasks` for as long as the block does. The first exception of any ends them all."""
    try:
        async with anyio.create_task_group() as group:
            for task in tasks:
                group.start_soon(task)
            yield
            group.cancel_scope.cancel()
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
    else:
        return
    raise first

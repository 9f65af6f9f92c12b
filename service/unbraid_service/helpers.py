"""Heavy work runs in helper processes, so that it neither holds the API's GIL nor can crash it."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

import anyio
import pyarrow as pa
from anyio import to_process, to_thread
from redis import RedisError

from unbraid.errors import UnbraidError
from unbraid.jobs.logs import Unexpected
from unbraid.jobs.problems import Refusal

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_LIGHT_BYTES = 512 << 10  # Work on less data than this takes milliseconds, and stays in a thread.
_MOST_HELPERS = 4
_LONGEST_SECONDS = 600

_is_helper = False


class _Heavy(Exception):
    pass


def weigh(size: int) -> None:
    """Call this before work on `size` bytes, and before anything is changed."""
    if size > _LIGHT_BYTES and not _is_helper:
        raise _Heavy


class Helpers:
    def __init__(self) -> None:
        self._limiter = anyio.CapacityLimiter(_MOST_HELPERS)

    async def run_if_heavy(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Try `function` in a thread, and move it to a helper if it calls `weigh` on much data."""
        try:
            return await to_thread.run_sync(function, *arguments)
        except _Heavy:
            return await self.run(function, *arguments)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        with suppress(anyio.BrokenWorkerProcess), anyio.move_on_after(_LONGEST_SECONDS):
            return await to_process.run_sync(
                _in_helper, function, arguments, cancellable=True, limiter=self._limiter
            )
        raise Refusal("interrupted")


def _in_helper(function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
    global _is_helper
    if not _is_helper:
        _is_helper = True
        os.nice(5)  # The API's quick answers come first.
    try:
        return function(*arguments)
    except (UnbraidError, RedisError, MemoryError, OSError):
        raise
    except Exception as error:
        raise Unexpected.of(error) from None
    finally:
        pa.default_memory_pool().release_unused()

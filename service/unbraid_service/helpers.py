"""Heavy work runs in helper processes, so that it neither holds the API's GIL nor can crash it."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import anyio
import pyarrow as pa
from anyio import to_process
from redis import RedisError

from unbraid.errors import UnbraidError
from unbraid.jobs.logs import Unexpected
from unbraid.jobs.problems import Refusal

Result = TypeVar("Result")

LIGHT_BYTES = 512 << 10  # Work on less data than this takes milliseconds, and stays in a thread.
LONGEST_SECONDS = 600

_is_helper = False


class Heavy(Exception):
    """Moves work that began in a thread to a helper."""


def weigh(size: int) -> None:
    """Call this before work on `size` bytes, and before anything is changed."""
    if size > LIGHT_BYTES and not _is_helper:
        raise Heavy


class Helpers:
    """Up to `most` processes, of which one owner may hold `share`. Cancelling kills the process."""

    def __init__(self, most: int, share: int) -> None:
        self._limiter = anyio.CapacityLimiter(most)
        self._shares = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(share))

    async def run(self, owner: str, folder: Path, work: Callable[[], Result]) -> Result:
        """`work` keeps its temporary files in `folder`, so that a kill leaves none elsewhere."""
        try:
            async with self._shares[owner]:
                return await to_process.run_sync(
                    _in_helper, folder, work, cancellable=True, limiter=self._limiter
                )
        except anyio.BrokenWorkerProcess:
            raise Refusal("interrupted") from None


def _in_helper(folder: Path, work: Callable[[], Result]) -> Result:
    global _is_helper
    if not _is_helper:
        _is_helper = True
        os.nice(5)  # The API's quick answers come first.
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder)
    try:
        return work()
    except (UnbraidError, RedisError, MemoryError, OSError):
        raise
    except Exception as error:
        raise Unexpected.of(error) from None
    finally:
        pa.default_memory_pool().release_unused()

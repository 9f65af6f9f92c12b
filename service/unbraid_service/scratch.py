"""A request's temporary files. They go with the request, or with the next start of an API."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

_PREFIX = "unbraid-request-"
_NEW_SECONDS = 1  # A folder this young may be about to be locked.


class Scratch(ExitStack):
    """Its folder is made on first use, and is locked for as long as it is in use."""

    @cached_property
    def folder(self) -> Path:
        folder = self.enter_context(
            tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
        )
        _lock(folder, self)
        return Path(folder)


def remove_orphans() -> None:
    """Remove what a killed API left behind, but nothing of one that is running."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            if folder.stat().st_mtime < time.time() - _NEW_SECONDS:
                _lock(folder, stack)
                shutil.rmtree(folder)


def _lock(folder: str | Path, until: ExitStack) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    until.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

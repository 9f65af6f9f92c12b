"""Writing a file without losing the one it replaces."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # A pipe or a device.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Datasets outside Redis, in a folder or S3.

Each has a folder of its own, with the pieces of `columns.as_hash` packed into numbered files, and
an index of where each piece lies.
"""

import errno
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pyarrow import fs

from unbraid.jobs.disk import Disk
from unbraid.jobs.logs import log
from unbraid.jobs.problems import Refusal

# Under Arrow's 10 MiB, a file goes to S3 in one request: a kill then leaves no unfinished upload.
_FILE_BYTES = 8 << 20
_CONNECT_SECONDS, _SILENT_SECONDS = 3, 10

Place = tuple[int, int, int]  # A piece's file, and where in that it starts and stops.


class Storage:
    """Raises `Refusal` when it cannot be used, and `FileNotFoundError` for what it lacks."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._is_local = parts.scheme != "s3"
        if self._is_local:
            self._files, self._root = (
                fs.LocalFileSystem(),
                unquote(parts.path) if parts.scheme else url,
            )
            return
        self._root = f"{parts.hostname}{unquote(parts.path)}".rstrip("/")
        self._files = fs.S3FileSystem(
            access_key=parts.username and unquote(parts.username),
            secret_key=parts.password and unquote(parts.password),
            connect_timeout=_CONNECT_SECONDS,
            request_timeout=_SILENT_SECONDS,
            allow_delayed_open=True,
            **dict(parse_qsl(parts.query)),
        )

    def check(self) -> None:
        """Refuse unless the folder or bucket is there. A missing one may be a missing mount."""
        home = self._root if self._is_local else self._root.partition("/")[0]
        with _explained():
            if self._files.get_file_info(home).type != fs.FileType.Directory:
                raise Refusal("storage_mismatch", "The storage's folder or bucket does not exist.")

    def put(
        self, dataset_id: str, blocks: Iterable[Mapping[str, Any]], go_on: Callable[[], None]
    ) -> int:
        """Write the pieces durably, calling `go_on` before each file. Returns their size."""
        self.check()
        index: dict[str, Place] = {}
        number, size, held = 0, 0, bytearray()
        for name, value in (item for block in blocks for item in block.items()):
            piece = value.encode() if isinstance(value, str) else value
            if held and len(held) + len(piece) > _FILE_BYTES:
                go_on()
                self._write(dataset_id, number, held)
                number, held = number + 1, bytearray()
            index[name] = number, len(held), len(held) + len(piece)
            held += piece
            size += len(piece)
        for file, content in ((number, held), ("index", json.dumps(index).encode())):
            go_on()
            self._write(dataset_id, file, content)
        return size

    def open(self, dataset_id: str) -> "StoredPieces":
        with _explained(), self._files.open_input_stream(self._path(dataset_id, "index")) as file:
            return StoredPieces(self, dataset_id, json.loads(file.read()))

    def read(self, dataset_id: str, number: int, spans: Sequence[tuple[int, int]]) -> list[Any]:
        """These (start, stop) parts of a file. Those that follow each other are read at once."""
        runs: list[list[tuple[int, int]]] = []
        for span in spans:
            if not runs or runs[-1][-1][1] != span[0]:
                runs.append([])
            runs[-1].append(span)
        pieces = []
        with _explained(), self._files.open_input_file(self._path(dataset_id, number)) as file:
            for run in runs:
                first = run[0][0]
                content = file.read_at(run[-1][1] - first, first)
                pieces += [content[start - first : stop - first] for start, stop in run]
        return pieces

    def delete(self, dataset_id: str) -> None:
        self.check()
        with suppress(FileNotFoundError), _explained():
            self._files.delete_dir(self._path(dataset_id))

    def _path(self, *parts: object) -> str:
        return "/".join(map(str, (self._root, *parts)))

    def _write(self, dataset_id: str, name: object, content: bytes | bytearray) -> None:
        path = self._path(dataset_id, name)
        with _explained():
            if self._is_local:
                Disk.of(Path(self._root)).require_room(len(content))  # Redis may be on it too.
                Path(path).parent.mkdir(exist_ok=True)
            with self._files.open_output_stream(path) as file:
                file.write(content)
            for each in (path, self._path(dataset_id), self._root) if self._is_local else ():
                _sync(each)


@dataclass(frozen=True)
class StoredPieces:
    storage: Storage
    dataset_id: str
    index: dict[str, Place]

    def fetch(self, fields: Sequence[str]) -> list[bytes]:
        found: dict[str, bytes] = {}
        in_order = sorted(fields, key=self.index.__getitem__)
        for number, group in groupby(in_order, lambda field: self.index[field][0]):
            spans = {field: self.index[field][1:] for field in group}
            pieces = self.storage.read(self.dataset_id, number, list(spans.values()))
            found.update(zip(spans, pieces, strict=True))
        return [found[field] for field in fields]


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Refusal("disk_full") from None
        words = str(error).rpartition("': ")[2][:200].rstrip(".")  # Without the path.
        log("storage cannot be used", logging.WARNING, reason=words)
        raise Refusal("storage_unavailable", f"The storage cannot be used: {words}.") from None

"""Request bodies, read within their limits of size and time. Large ones go to disk."""

import shutil
from collections.abc import AsyncGenerator
from pathlib import Path

import anyio
from anyio import to_thread
from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from unbraid.errors import InputError, LimitError
from unbraid.jobs.disk import Disk
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import Settings
from unbraid_service.helpers import LIGHT_BYTES, weigh
from unbraid_service.scratch import Scratch

Body = bytes | Path


def content(body: Body) -> bytes:
    if isinstance(body, bytes):
        return body
    weigh(body.stat().st_size)
    return body.read_bytes()


async def read_json(request: Request, settings: Settings, scratch: Scratch) -> Body:
    remedy = "Upload the data to /v1/datasets, and name its columns."
    chunks, start = _within(request, settings, settings.max_json_bytes, remedy), bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) > LIGHT_BYTES:
            return await _saved(chunks, scratch, bytes(start))
    return bytes(start)


async def save_upload(
    request: Request, settings: Settings, scratch: Scratch
) -> tuple[Path, str | None]:
    """The body, or its multipart field "file", and the name that it came with."""
    remedy = "Keep only the rows and columns to fit, or use Parquet."
    chunks = _within(request, settings, settings.max_upload_bytes, remedy)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _saved(chunks, scratch), None
    remedy = "Send one file, as with curl -F file=@data.csv; options go in the query string."
    chunks = _with_room(chunks, scratch)
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=0).parse()
    except MultiPartException as error:
        raise InputError("invalid_form", error.message, remedy, field="file") from None
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise InputError("missing_file", "The form has no field 'file'.", remedy, field="file")
        Disk.of(scratch.folder).require_room(upload.size or 0)
        with (path := scratch.folder / "body").open("wb") as file:
            await to_thread.run_sync(shutil.copyfileobj, upload.file, file, 1 << 20)
        return path, upload.filename
    finally:
        await form.close()


async def _saved(chunks: AsyncGenerator[bytes], scratch: Scratch, start: bytes = b"") -> Path:
    with (path := scratch.folder / "body").open("wb") as file:
        file.write(start)
        async for chunk in _with_room(chunks, scratch):
            file.write(chunk)
    return path


async def _with_room(chunks: AsyncGenerator[bytes], scratch: Scratch) -> AsyncGenerator[bytes]:
    """Redis may be on the same disk."""
    async for chunk in chunks:
        Disk.of(scratch.folder).require_room(len(chunk))
        yield chunk


async def _within(
    request: Request, settings: Settings, limit: int, remedy: str
) -> AsyncGenerator[bytes]:
    too_large = LimitError("too_large", f"The body is larger than {limit:,} bytes.", remedy)
    if (announced := int(request.headers.get("content-length", -1))) > limit:
        raise too_large
    size, chunks, deadline = 0, request.stream(), anyio.current_time() + settings.upload_seconds
    while size != announced:
        with anyio.move_on_after(
            min(settings.stall_seconds, deadline - anyio.current_time())
        ) as wait:
            chunk = await anext(chunks, None)
        if wait.cancel_called:
            raise Refusal("too_slow")
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk

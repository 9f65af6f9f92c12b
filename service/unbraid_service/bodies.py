"""Request bodies, read within their limits."""

import shutil
from collections.abc import AsyncIterator
from typing import IO

from anyio import to_thread
from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from unbraid.errors import InputError, LimitError


async def read_json(request: Request, limit: int) -> bytes:
    remedy = "Upload the data to /v1/datasets, and name its columns."
    return b"".join([chunk async for chunk in _within(request, limit, remedy)])


async def save_upload(request: Request, limit: int, file: IO[bytes]) -> str | None:
    """Write the body, or its multipart field "file", to `file`. Returns the name it came with."""
    chunks = _within(request, limit, "Keep only the rows and columns to fit, or use Parquet.")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async for chunk in chunks:
            file.write(chunk)
        return None
    remedy = "Send one file, as with curl -F file=@data.csv; options go in the query string."
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=0).parse()  # type: ignore[arg-type]
    except MultiPartException as error:
        raise InputError("invalid_form", error.message, remedy, field="file") from None
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise InputError("missing_file", "The form has no field 'file'.", remedy, field="file")
        await to_thread.run_sync(shutil.copyfileobj, upload.file, file, 1 << 20)
        return upload.filename
    finally:
        await form.close()


async def _within(request: Request, limit: int, remedy: str) -> AsyncIterator[bytes]:
    too_large = LimitError("too_large", f"The body is larger than {limit:,} bytes.", remedy)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk

"""The work behind the routes that grows with the data. Each function can run in a helper."""

import hashlib
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from unbraid import requests, tables
from unbraid.jobs.account import Account, Once
from unbraid.jobs.columns import load_columns
from unbraid.jobs.records import AnyRequest, JobRecord
from unbraid.jobs.rehearsal import rehearsals
from unbraid.requests import DataRequest, PredictRequest
from unbraid.results import from_json
from unbraid.tables.rows import RowOptions
from unbraid.wire import Dataset, RowPage
from unbraid_service.helpers import weigh
from unbraid_service.parsing import parse_fit, parse_prediction

MAX_PAGE_CELLS = 5_000_000
_OUTPUT_PER_BYTE = 10  # Row-level output is about this much larger than its input.


def warm_up() -> None:
    for request, table in rehearsals():
        requests.check(request, table)


def warm_up_helper() -> None:
    warm_up()
    tables.describe(tables.read_table(b"x,y\n0.5,1\n1.5,2\n"))


def add_dataset(
    account: Account, path: Path, name: str | None, options: tables.ReadOptions, key: str | None
) -> Dataset:
    once = None
    if key:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256")
        content.update(options.model_dump_json(exclude_none=True).encode())
        once = Once(key, content.hexdigest())
    if first := account.repeated("dataset", once):
        return account.dataset(first)
    table = tables.read_table(path, options, account.store.settings.file_limits)
    return account.add_dataset(table, name, once)


def submit(account: Account, body: bytes, key: str | None) -> JobRecord:
    """Refuse whatever the fit would, and queue the rest."""
    weigh(len(body))
    request, once = parse_fit(body), None
    if key:
        content = to_json(sorted(request.model_dump(exclude_defaults=True).items()))
        once = Once(key, hashlib.sha256(content).hexdigest())
    if first := account.repeated("job", once):
        return account.job(first)
    if request.dataset is None:
        table = _inline_table(account, request)
    else:
        dataset = account.dataset(request.dataset)
        names = request.columns([column.name for column in dataset.columns])
        request = request.model_copy(update=names)
        weigh(8 * dataset.rows * len(names))
        table = _own_columns(account, request)
    requests.check(request, table)
    return account.submit(request, table, once)


def row_page(account: Account, job: JobRecord, body: bytes, offset: int, limit: int) -> str:
    request, table = _rows(account, job, body)
    total = table.num_rows
    # The rows of a group inform each other, so with groups the page is cut afterwards.
    skipped = 0 if request.group else min(offset, total)
    table = table if request.group else table.slice(skipped, limit)
    blocks = requests.predict(from_json(job.result), request, table)
    limit = min(limit, MAX_PAGE_CELLS // len(blocks.schema))
    page = _cut(blocks, offset - skipped, limit)
    following = offset + limit if offset + limit < total else None
    columns = tables.to_lists(page)
    return RowPage.model_construct(
        total=total, offset=offset, columns=columns, next_offset=following
    ).model_dump_json()


def write_rows(account: Account, job: JobRecord, body: bytes, path: Path) -> None:
    request, table = _rows(account, job, body)
    with path.open("wb") as file:
        file.writelines(tables.to_csv(requests.predict(from_json(job.result), request, table)))


def draw(account: Account, job: JobRecord, kind: str) -> bytes:
    """The "svg", "png" or "html" of a job; from the fit's own preview if its rows are gone."""
    fit, request = from_json(job.result), job.request
    columns: list[Any] = []
    extras: dict[str, Any] = {}
    if account.size_of_rows(job):
        columns, extras = requests.drawn_columns(request, _own_columns(account, request))
    if kind == "html":
        return fit.report(*columns, **extras).encode()
    return fit.image(kind, *columns, **extras)


def _rows(account: Account, job: JobRecord, body: bytes) -> tuple[PredictRequest, pa.Table]:
    """The request in `body` with its rows, which are the job's own if it names none."""
    weigh(_OUTPUT_PER_BYTE * len(body))
    request = parse_prediction(body)
    if request.dataset is not None:
        dataset = account.dataset(request.dataset)  # Refuses one that is not the caller's.
        weigh(_OUTPUT_PER_BYTE * dataset.bytes)
    elif request.sources:
        return request, _inline_table(account, request)
    else:
        weigh(_OUTPUT_PER_BYTE * account.size_of_rows(job))
        options = request.model_dump(include=set(RowOptions.model_fields))
        request = requests.training_rows(job.request, **options)
    return request, load_columns(account.store, str(request.dataset))


def _cut(blocks: pa.RecordBatchReader, offset: int, limit: int) -> pa.Table:
    """Rows from `offset` on, computing no block after them."""
    kept = []
    for block in blocks:
        kept.append(block.slice(min(offset, len(block)), limit))
        offset, limit = max(offset - len(block), 0), limit - len(kept[-1])
        if not limit:
            break
    return pa.Table.from_batches([block for block in kept if len(block)], blocks.schema)


def _inline_table(account: Account, request: DataRequest) -> pa.Table:
    table = request.inline_table()
    account.store.settings.file_limits.check_shape(table.num_rows, 1)
    return table


def _own_columns(account: Account, request: AnyRequest) -> pa.Table:
    return load_columns(account.store, str(request.dataset), request.names.values())

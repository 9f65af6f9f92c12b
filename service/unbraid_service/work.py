"""The work behind the routes that grows with the data. Each function can run in a helper."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from unbraid import requests, tables
from unbraid.jobs.account import Account, Once
from unbraid.jobs.columns import END, open_table
from unbraid.jobs.models import Models
from unbraid.jobs.records import AnyRequest, JobRecord
from unbraid.jobs.rehearsal import rehearsals
from unbraid.jobs.subsets import Outline
from unbraid.sources import DataRequest
from unbraid.subsets import table as subsets
from unbraid.subsets.fitset import Fitted
from unbraid.wire import Dataset, Model
from unbraid_service.bodies import Body, content
from unbraid_service.fits import OfJob, Origin, one_of, weigh_fits
from unbraid_service.helpers import LIGHT_BYTES, weigh
from unbraid_service.parsing import FromJob, parse_fit, parse_model
from unbraid_service.vetting import vetted


def warm_up() -> None:
    for request, table in rehearsals():
        requests.check(request, table)


def warm_up_helper() -> None:
    warm_up()
    tables.describe(tables.read_cells(b"x,y\n0.5,1\n1.5,2\n"))


def add_dataset(
    account: Account, path: Path, name: str | None, options: tables.ReadOptions, key: str | None
) -> Dataset:
    once = None
    if key:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(options.model_dump_json(exclude_none=True).encode())
        once = Once(key, digest.hexdigest())
    if first := account.repeated("dataset", once):
        return account.dataset(first)
    table = tables.read_cells(path, options, account.store.settings.file_limits)
    return account.add_dataset(table, name, once)


def submit(account: Account, body: Body, key: str | None) -> JobRecord:
    """Refuse whatever the fit would, and queue the rest."""
    request, once = parse_fit(content(body), account.store.settings), None
    if key:
        fields = to_json(sorted(request.model_dump(exclude_defaults=True).items()))
        once = Once(key, hashlib.sha256(fields).hexdigest())
    if first := account.repeated("job", once):
        return account.job(first)
    if request.dataset is None:
        table = inline_table(account, request)
    else:
        dataset = account.dataset(request.dataset)
        names = request.columns([column.name for column in dataset.columns])
        request = request.model_copy(update=names)
        table = own_columns(account, request)
    if request.by is not None:
        weigh(LIGHT_BYTES + 1)  # Many subsets may be tried before one passes.
    split = subsets.check(request, table)
    outline = Outline.of(split.by_name, split.subsets) if split else None
    return account.submit(request, table, once, outline)


def put_model(account: Account, name: str, body: Body) -> tuple[Model, bool]:
    """The model, and whether it replaced another."""
    source = parse_model(content(body), account.store.settings)
    if isinstance(source, FromJob):
        return OfJob(account, source.job).use(partial(Models(account).put, name, job_id=source.job))
    return Models(account).put(name, vetted(source))


def as_json(origin: Origin, subset: str | None) -> Iterator[bytes]:
    def written(fit: Fitted) -> str:
        if subset is not None:
            return one_of(fit, subset).to_json()
        weigh_fits(fit)
        return fit.to_json()

    yield origin.use(written).encode()


def draw(account: Account, job_id: str, kind: str, subset: str | None) -> bytes:
    """The "svg", "png" or "html" of a job; from the fit's own preview if its rows are gone."""
    fit, job = OfJob(account, job_id).use(partial(one_of, subset=subset)), account.summary(job_id)
    columns: list[Any] = []
    extras: dict[str, Any] = {}
    if account.size_of_rows(job):
        request, table = job.request, own_columns(account, job.request)
        if subset is not None:
            split = subsets.SplitTable(request, table)
            request, table = split.request, split.table.take(split.subsets[subset.strip()])
        columns, extras = requests.drawn_columns(fit, request, table)
    if kind == "html":
        return fit.report(*columns, **extras).encode()
    return fit.image(kind, *columns, **extras)


def inline_table(account: Account, request: DataRequest) -> pa.Table:
    table = request.inline_table()
    account.store.settings.file_limits.check_shape(table.num_rows, 1)
    return table


def own_columns(account: Account, request: AnyRequest) -> pa.Table:
    source = open_table(account.store, str(request.dataset))
    weigh(source.size(0, END))
    return source.read(request.used(source.names))

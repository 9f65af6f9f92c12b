"""Rows and predictions, made a block at a time. Memory follows the block, not the dataset."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from unbraid import requests, tables
from unbraid.errors import InputError
from unbraid.jobs.columns import END, InMemory, Source, open_table
from unbraid.jobs.problems import Refusal
from unbraid.requests import PredictRequest
from unbraid.rows.added import RowOptions
from unbraid.subsets import rows as subsets
from unbraid.subsets.fitset import Fitted
from unbraid_service import quick
from unbraid_service.bodies import Body, content
from unbraid_service.fits import OfJob, OfModel, Origin, weigh_fits
from unbraid_service.helpers import weigh
from unbraid_service.parsing import parse_prediction
from unbraid_service.work import inline_table, own_columns

MAX_PAGE_CELLS = 5_000_000
MAX_PAGE_TEXT = 32 << 20

_BLOCK_CELLS = 1 << 20
_BLOCK_TEXT = 4 << 20


def as_csv(origin: Origin, body: Body) -> Iterator[bytes]:
    _, blocks = origin.use(lambda fit: _output(origin, fit, _request(origin, body), 0, END))
    return tables.to_csv(blocks)


def subjects_as_csv(origin: OfJob) -> Iterator[bytes]:
    def write(fit: Fitted) -> Iterator[bytes]:
        request = origin.account.summary(origin.name).request
        requests.require_subjects(request)
        table = own_columns(origin.account, request)
        return tables.to_csv(requests.subjects(subsets.template(fit), request, table))

    return origin.use(write)


def as_page(origin: Origin, body: Body, offset: int, limit: int) -> Iterator[bytes]:
    """The JSON of `wire.RowPage`."""

    def write(fit: Fitted) -> Iterable[bytes]:
        request = _request(origin, body)
        if not offset and (columns := quick.columns(fit, request)):
            total = len(next(iter(columns.values())))
            if total <= min(limit, origin.account.store.settings.max_rows):
                whole = {"total": total, "offset": 0, "columns": columns, "next_offset": None}
                return [to_json(whole, inf_nan_mode="null")]
        return _page(*_output(origin, fit, request, offset, offset + limit), offset)

    yield from origin.use(write)


def _page(total: int, blocks: pa.RecordBatchReader, offset: int) -> Iterator[bytes]:
    """A column at a time."""
    room, text = MAX_PAGE_CELLS // len(blocks.schema), 0
    kept: list[pa.RecordBatch] = []
    for block in blocks:
        if kept and (text + _text_bytes(block) > MAX_PAGE_TEXT):
            break
        kept.append(block[:room])
        room, text = room - len(kept[-1]), text + _text_bytes(block)
        if not room:
            break
    page = pa.Table.from_batches(kept, blocks.schema)
    following = offset + len(page) if offset + len(page) < total else None
    yield b'{"total":%d,"offset":%d,"columns":{' % (total, offset)
    for place in range(page.num_columns):
        yield b"," * bool(place) + to_json(tables.to_lists(page.select([place])))[1:-1]
    yield b'},"next_offset":%s}' % to_json(following)


def _request(origin: Origin, body: Body) -> PredictRequest:
    return parse_prediction(content(body), origin.account.store.settings)


def _output(
    origin: Origin, fitted: Fitted, request: PredictRequest, start: int, stop: int
) -> tuple[int, pa.RecordBatchReader]:
    """How many rows there are in all, and the output for those from `start` to `stop`."""
    request, source, total = _source(origin, request)
    fit = subsets.template(fitted)
    roles = subsets.completed(fitted, request, source.names).used(source.names)
    # The rows of a group inform each other, so with groups a page depends on all the rows.
    first, last = (0, total) if request.group else (min(start, total), min(stop, total))
    name_cells = max(len(name or "") for name in fit.names) // 8
    width = len(source.names) + fit.n_components * (5 + len(request.quantiles)) + 5 + name_cells
    weigh(source.size(first, last) + 8 * width * (last - first))
    weigh_fits(fitted, last - first)
    parts = source.blocks(source.names, start, stop)
    head = next(parts)
    blocks = _small_blocks(chain([head], parts), max(_BLOCK_CELLS // width, 1))
    own = pa.RecordBatchReader.from_batches(head.schema, blocks)
    columns = source.read(roles, first, last)
    return total, subsets.predict(fitted, request, columns, own, min(start, total) - first)


def _source(origin: Origin, request: PredictRequest) -> tuple[PredictRequest, Source, int]:
    """The request, its rows and their number. They are the job's own if it names none."""
    account = origin.account
    if account.only_predicts and (request.dataset is not None or not request.sources):
        raise Refusal("predict_only")  # The reply would hold stored rows.
    if request.dataset is not None:
        total = account.dataset(request.dataset).rows  # Refuses one that is not the caller's.
    elif request.sources:
        table = inline_table(account, request)
        return request, InMemory(table), len(table)
    elif isinstance(origin, OfModel):
        remedy = "Give the columns as arrays, or the id of a dataset."
        raise InputError("missing_option", "The request names no rows.", remedy, field="dataset")
    else:
        job = account.summary(origin.name)
        options, total = request.model_dump(include=set(RowOptions.model_fields)), job.rows
        request = requests.training_rows(job.request, **options)
    return request, open_table(account.store, str(request.dataset)), total


def _small_blocks(parts: Iterable[pa.Table], most_rows: int) -> Iterator[pa.RecordBatch]:
    text = 0
    for block in (batch for part in parts for batch in part.to_batches(most_rows)):
        weigh(text := text + _text_bytes(block))
        yield from _halved(block)


def _halved(block: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if _text_bytes(block) > _BLOCK_TEXT and (middle := len(block) // 2):
        yield from chain(_halved(block[:middle]), _halved(block[middle:]))
    else:
        yield block


def _text_bytes(block: pa.RecordBatch) -> int:
    """Once it is written out: a dictionary stores a text once, however many rows repeat it."""
    size = 0
    for cells in block.columns:
        is_coded = pa.types.is_dictionary(cells.type)
        texts = cells.dictionary if is_coded else cells
        if texts.type in (pa.string(), pa.large_string()):
            lengths = pc.binary_length(texts)
            size += pc.sum(lengths.take(cells.indices) if is_coded else lengths).as_py() or 0
    return size

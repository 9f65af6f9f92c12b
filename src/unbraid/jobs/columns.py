"""Tables in Redis: each column is an Arrow IPC stream, cut into pieces in one hash.

A job loads only its own columns, and no single command keeps Redis busy for long.
"""

import json
from collections.abc import Iterable
from itertools import count

import pyarrow as pa
from redis.client import Pipeline

from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import Store, key

_PIECE_BYTES = 4 << 20
_STAGED_SECONDS = 600  # Pieces that no record comes to own expire by themselves.


def stage_columns(pipeline: Pipeline, record_id: str, table: pa.Table) -> int:
    """Write `table`, leaving the last commands in `pipeline`. Returns the number of hash fields."""
    home = key("columns", record_id)
    layout: dict[str, list[int]] = {}
    numbers, pending = count(), 0
    for name in table.column_names:
        stream = memoryview(_serialise(table.select([name]).replace_schema_metadata()))
        for start in range(0, len(stream), _PIECE_BYTES):
            piece, number = stream[start : start + _PIECE_BYTES], next(numbers)
            layout.setdefault(name, []).append(number)
            pipeline.hset(home, str(number), piece)
            if (pending := pending + len(piece)) >= _PIECE_BYTES:
                pipeline.expire(home, _STAGED_SECONDS)
                pipeline.execute()
                pending = 0
    pipeline.hset(home, "layout", json.dumps(layout))
    pipeline.expire(home, _STAGED_SECONDS)
    return next(numbers) + 1


def load_columns(store: Store, record_id: str, names: Iterable[str] | None = None) -> pa.Table:
    """The named columns, or all."""

    def fetch(field: str | int) -> bytes:
        value: bytes | None = store.redis.hget(key("columns", record_id), str(field))
        if value is None:
            raise Refusal("dataset_deleted")
        return value

    layout = json.loads(fetch("layout"))
    wanted = layout if names is None else dict.fromkeys(names)
    parts = [pa.ipc.open_stream(b"".join(map(fetch, layout[name]))).read_all() for name in wanted]
    schema = pa.schema([part.field(0) for part in parts])  # A field says why it stayed text.
    return pa.table([part[0] for part in parts], schema=schema)


def _serialise(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()

"""Stored tables: an Arrow IPC stream for each column of each block, in a hash or in the storage.

So a job loads only its columns, a page only its rows, and no command keeps Redis busy for long.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import Store

END = 1 << 62  # A row past the end of any table.
IN_STORAGE = "in_storage"  # The one field of the hash of a table that is in the storage.

_BLOCK_ROWS = 1 << 17
_BLOCK_BYTES = 2 << 20
_PIECE_BYTES = 8 << 10  # In a very wide table, a block grows until a column's piece is this large.


class _Block(BaseModel):
    start: int
    stop: int
    bytes: int


def as_hash(table: pa.Table) -> Iterator[dict[str, Any]]:
    """The fields of the table's hash, a block at a time. The last say where the others are."""
    blocks: list[_Block] = []
    fields: dict[str, Any] = {}
    for rows in _blocks(table):
        if fields:
            yield fields
        fields = {f"{len(blocks)}:{n}": _serialised(cells) for n, cells in enumerate(rows.columns)}
        start = blocks[-1].stop if blocks else 0
        blocks.append(_Block(start=start, stop=start + len(rows), bytes=rows.nbytes))
    listed = json.dumps([block.model_dump() for block in blocks])
    yield fields | {"blocks": listed, "schema": table.schema.serialize().to_pybytes()}


class Source(ABC):
    """A table that can be read in parts. Reading raises `Refusal` once it has been deleted."""

    names: list[str]

    @abstractmethod
    def size(self, start: int, stop: int) -> int:
        """The bytes that are loaded to read all the columns of these rows."""

    @abstractmethod
    def blocks(self, names: Iterable[str], start: int, stop: int) -> Iterator[pa.Table]:
        """The named columns of these rows, in at least one part."""

    def read(self, names: Iterable[str], start: int = 0, stop: int = END) -> pa.Table:
        return pa.concat_tables(self.blocks(dict.fromkeys(names), start, stop))


class InMemory(Source):
    def __init__(self, table: pa.Table) -> None:
        self._table, self.names = table, table.column_names

    def size(self, start: int, stop: int) -> int:
        return int(self._table.nbytes)

    def blocks(self, names: Iterable[str], start: int, stop: int) -> Iterator[pa.Table]:
        yield self._table.select(list(names))[start:stop]


@dataclass(frozen=True)
class _Hash:
    redis: Any
    name: str

    def fetch(self, fields: Sequence[str]) -> list[bytes]:
        values: list[bytes] = self.redis.hmget(self.name, fields)
        if None in values:
            raise Refusal("dataset_deleted")
        return values


class _Files:
    def __init__(self, store: Store, home: _Hash, dataset_id: str) -> None:
        self._home = home
        with self._missed():
            if store.storage is None:
                raise FileNotFoundError
            self._pieces = store.storage.open(dataset_id)

    def fetch(self, fields: Sequence[str]) -> list[bytes]:
        with self._missed():
            return self._pieces.fetch(fields)

    @contextmanager
    def _missed(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            self._home.fetch([IN_STORAGE])  # Refuses a dataset that was deleted.
            raise Refusal("storage_mismatch") from None


class _InBlocks(Source):
    def __init__(self, home: _Hash | _Files) -> None:
        self._home = home
        schema, blocks = self._home.fetch(["schema", "blocks"])
        self._schema = pa.ipc.read_schema(pa.py_buffer(schema))
        self._blocks = [_Block(**block) for block in json.loads(blocks)]
        self.names = self._schema.names

    def size(self, start: int, stop: int) -> int:
        return sum(block.bytes for _, block in self._covering(start, stop))

    def blocks(self, names: Iterable[str], start: int, stop: int) -> Iterator[pa.Table]:
        places = {name: place for place, name in enumerate(self.names)}
        wanted = [places[name] for name in names]
        schema = pa.schema(map(self._schema.field, wanted), self._schema.metadata)
        if not (covering := self._covering(start, stop)):
            yield schema.empty_table()
        for number, block in covering:
            pieces = self._home.fetch([f"{number}:{place}" for place in wanted])
            rows = pa.table([_parsed(piece)[0] for piece in pieces], schema=schema)
            yield rows[max(start - block.start, 0) : stop - block.start]

    def _covering(self, start: int, stop: int) -> list[tuple[int, _Block]]:
        return [(n, at) for n, at in enumerate(self._blocks) if at.start < stop and start < at.stop]


class _FormatOne(Source):
    """Each column is one stream, cut into numbered pieces, so it is loaded whole."""

    def __init__(self, home: _Hash) -> None:
        self._home = home
        self._pieces = json.loads(self._home.fetch(["layout"])[0])
        self.names = list(self._pieces)

    def size(self, start: int, stop: int) -> int:
        lengths = self._home.redis.pipeline(transaction=False)
        for pieces in self._pieces.values():
            for piece in pieces:
                lengths.hstrlen(self._home.name, piece)
        return sum(lengths.execute())

    def blocks(self, names: Iterable[str], start: int, stop: int) -> Iterator[pa.Table]:
        parts = [
            _parsed(b"".join(self._home.fetch([piece])[0] for piece in self._pieces[name]))
            for name in names
        ]
        schema = pa.schema([part.field(0) for part in parts])
        yield pa.table([part[0] for part in parts], schema=schema)[start:stop]


def open_table(store: Store, record_id: str) -> Source:
    """The table of a dataset, or of a job whose columns came inline."""
    home = _Hash(store.redis, key("columns", record_id))
    layout, is_in_storage = store.redis.hmget(home.name, "layout", IN_STORAGE)
    if layout:
        return _FormatOne(home)
    return _InBlocks(_Files(store, home, record_id) if is_in_storage else home)


def _blocks(table: pa.Table) -> Iterator[pa.Table]:
    limit = max(_BLOCK_BYTES, _PIECE_BYTES * table.num_columns)

    def split(rows: pa.Table) -> Iterator[pa.Table]:
        if rows.nbytes > limit and (middle := len(rows) // 2):
            halves = _compacted(rows[:middle]), _compacted(rows[middle:])
            if sum(half.nbytes for half in halves) < 1.1 * rows.nbytes:  # They repeat little text.
                yield from (block for half in halves for block in split(half))
                return
        yield rows

    for start in range(0, len(table), _BLOCK_ROWS):
        yield from split(_compacted(table.slice(start, _BLOCK_ROWS)))


def _compacted(rows: pa.Table) -> pa.Table:
    """With only those entries in each dictionary that these rows use."""
    for place, kind in enumerate(rows.schema.types):
        if pa.types.is_dictionary(kind):
            chunks = []
            for cells in rows[place].chunks:
                used = cells.indices.unique().drop_null().sort()
                indices = pc.index_in(cells.indices, used).cast(kind.index_type)
                entries = cells.dictionary.take(used)
                chunks.append(
                    pa.DictionaryArray.from_arrays(indices, entries, ordered=kind.ordered)
                )
            rows = rows.set_column(place, rows.field(place), pa.chunked_array(chunks, kind))
    return rows


def _serialised(cells: pa.ChunkedArray) -> memoryview:
    table, sink = pa.table([cells], [""]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())


def _parsed(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()

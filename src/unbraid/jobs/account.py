"""The API's side of the store: the datasets and jobs of one owner."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import compress, islice
from typing import Any, Literal

import pyarrow as pa
from redis import TimeoutError as RedisTimeout

from unbraid.jobs import cost
from unbraid.jobs.columns import IN_STORAGE, as_hash
from unbraid.jobs.connection import key, require_replicated
from unbraid.jobs.outages import tolerated
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import (
    FORMAT,
    AnyRequest,
    Fields,
    JobFilter,
    JobRecord,
    read_dataset,
    read_job,
)
from unbraid.jobs.store import Store, as_fields, milliseconds
from unbraid.jobs.subsets import Outline
from unbraid.tables import describe
from unbraid.wire import Dataset, DatasetPage, JobPage, Status

Kind = Literal["job", "dataset", "model"]
Pieces = Iterable[Mapping[str, Any]]  # The fields of a hash, some at a time.

_SEARCHED_AT_ONCE = 1000
_STAGED_SECONDS = 30  # For the next block to follow; so a killed upload soon leaves nothing.


@dataclass(frozen=True)
class Once:
    """Digests of a request's Idempotency-Key and of its content."""

    idempotency_key: str
    fingerprint: str


@dataclass(frozen=True)
class Content:
    """What a new record holds besides its fields."""

    hashes: Mapping[str, Pieces] = field(default_factory=dict)  # By the kind of their key.
    fit: str = ""
    bytes_outside: int = 0  # In the storage.
    bytes_replaced: int = 0


@dataclass(frozen=True)
class Account:
    """Raises `Refusal` for an id that is not this owner's, and for whatever is past a limit."""

    store: Store
    owner: str
    only_predicts: bool = False

    def require_room(self, size: int = 0, staged: int = 0) -> None:
        """For `size` more bytes in Redis, and `staged` ones that count but need no more room."""
        limit = self.store.settings.max_stored_bytes
        self.apply("no_room", bytes=staged + size, max_stored_bytes=limit)
        self.store.require_room(size)

    def repeated(self, kind: Kind, once: Once | None) -> str | None:
        """The id that an earlier request with this idempotency key made."""
        flat = once and self.apply("repeated", kind=kind, **asdict(once))
        return self.confirmed(kind, flat)["id"].decode() if flat else None

    def add_dataset(self, table: pa.Table, name: str | None, once: Once | None) -> Dataset:
        dataset_id = f"ds_{secrets.token_hex(12)}"
        if storage := self.store.storage:
            self.require_room(staged=table.nbytes)
        else:
            self.require_room(table.nbytes)
        record = {"description": describe(table).model_dump_json(), "name": name}
        content = Content({"columns": as_hash(table)})
        if storage:
            hold = partial(self.apply, "hold_files", id=dataset_id, hold_ms=1000 * _STAGED_SECONDS)
            hold(is_first=True)
            size = storage.put(dataset_id, as_hash(table), hold)
            content = Content({"columns": [{IN_STORAGE: "1"}]}, bytes_outside=size)
        flat = self.create("add_dataset", "dataset", dataset_id, record, content, once)
        return read_dataset(self.confirmed("dataset", flat))

    def dataset(self, dataset_id: str) -> Dataset:
        return read_dataset(
            self._own("dataset", self.store.redis.hgetall(key("dataset", dataset_id)))
        )

    def datasets(self, limit: int, cursor: str | None) -> DatasetPage:
        records, following = self.page("dataset", (), limit, cursor)
        return DatasetPage(items=list(map(read_dataset, records)), next_cursor=following)

    def delete_dataset(self, dataset_id: str) -> None:
        self.apply("delete_dataset", id=dataset_id)

    def submit(
        self,
        request: AnyRequest,
        table: pa.Table,
        once: Once | None,
        outline: Outline | None = None,
    ) -> JobRecord:
        """Queue a checked request. Its `table` is stored with the job unless it is a dataset's."""
        job_id = f"job_{secrets.token_hex(12)}"
        named = request.with_dataset(request.dataset or job_id)
        record = {
            "request": named.model_dump_json(exclude_defaults=True),
            "model": request.model,
            "dataset": request.dataset,
            "rows": table.num_rows,
            "size": "small" if cost.is_small(request, table.num_rows) else "large",
            "reserved": cost.result_bytes(request),
            "status": "queued",
            "attempts": 0,
            "time_limit_ms": milliseconds(self.store.settings.job_seconds),
        }
        hashes: dict[str, Pieces] = {"columns": as_hash(table)} if request.dataset is None else {}
        if outline:
            count, hashes["subsets"] = len(outline.names), [{"outline": outline.model_dump_json()}]
            record |= {"subsets": count, "fitted": 0, "failed": 0}
            record["reserved"] = cost.result_bytes(request, count)
        flat = self.create("submit", "job", job_id, record, Content(hashes), once)
        job = read_job(self.confirmed("job", flat))
        return job if job.id == job_id else self.job(job.id)

    def job(self, job_id: str) -> JobRecord:
        record = self._own("job", self.store.redis.hgetall(key("job", job_id)))
        if record["status"] != b"succeeded" or "subsets" in record:
            return read_job(record)
        if (result := self.store.redis.get(key("result", job_id))) is None:
            raise Refusal("job_not_found")  # Deleted this moment.
        return read_job(record, result)

    def require_result(self, job_id: str) -> None:
        owner, status = self.store.redis.hmget(key("job", job_id), "owner", "status")
        self._own("job", {b"owner": owner})
        if status != b"succeeded":
            raise Refusal("no_result", f"The job has no result: its status is {status.decode()}.")

    def summary(self, job_id: str) -> JobRecord:
        """The job without its result."""
        return read_job(self._own("job", self.store.redis.hgetall(key("job", job_id))))

    def jobs(
        self, status: Status | None, limit: int, cursor: str | None, wanted: JobFilter | None = None
    ) -> JobPage:
        records, following = self.page("job", (status,) if status else (), limit, cursor, wanted)
        jobs = [job for job in map(read_job, records) if status in (None, job.status)]
        return JobPage(items=list(jobs), next_cursor=following)

    def size_of_rows(self, job: JobRecord) -> int:
        """About how many bytes the job's table takes; 0 if its dataset was deleted."""
        home = key("dataset", job.dataset) if job.dataset else key("job", job.id)
        return int(self.store.redis.hget(home, "bytes") or 0)

    def cancel(self, job_id: str) -> JobRecord:
        self.apply("cancel", id=job_id)
        return self.job(job_id)

    def delete_job(self, job_id: str) -> None:
        self.apply("delete_job", id=job_id)

    def apply(self, operation: str, **arguments: Any) -> Any:
        return self.store.apply(operation, owner=self.owner, **arguments)

    def create(
        self,
        operation: str,
        kind: Kind,
        record_id: str,
        record: dict[str, Any],
        content: Content,
        once: Once | None = None,
    ) -> Any:
        """Stage the content, and make the record. Pass that through `confirmed`."""
        settings, pipeline = self.store.settings, self.store.redis.pipeline()
        retention_ms = milliseconds(settings.retention_days * 86_400)
        record = {name: value for name, value in record.items() if value is not None}
        size, pieces, unsent = len(content.fit) + content.bytes_outside, 0, 0
        blocks = ((part, fields) for part, each in content.hashes.items() for fields in each)
        with self._removed_on_failure(kind, record_id):
            for part, fields in blocks:
                if unsent:  # The block before. The last goes together with the record.
                    self.require_room(unsent, staged=size - unsent - content.bytes_replaced)
                    pipeline.execute()
                home, unsent = key(part, record_id), sum(map(len, fields.values()))
                pipeline.hset(home, mapping=fields).expire(home, _STAGED_SECONDS)
                size, pieces = size + unsent, pieces + len(fields)
            self.store.require_room(unsent + record.get("reserved", len(content.fit)))
            return self.apply(
                operation,
                result=content.fit,
                after=pipeline,
                kind=kind,
                id=record_id,
                record=record | {"format": FORMAT, "retention_ms": retention_ms},
                pieces=pieces,
                bytes=len(str(record)) + size,
                max_stored_bytes=settings.max_stored_bytes,
                max_queued_jobs=settings.max_queued_jobs,
                **(asdict(once) if once else {}),
            )

    @contextmanager
    def _removed_on_failure(self, kind: Kind, record_id: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, RedisTimeout):  # The answer would wait as long again.
                with tolerated():
                    self.apply("discard", kind=kind, id=record_id)
            raise

    def confirmed(self, kind: Kind, flat: list[bytes]) -> Fields:
        record = as_fields(flat)
        require_replicated(self.store.redis, key(kind, record["id"].decode()))
        return record

    def _own(self, kind: Kind, record: dict[bytes, bytes]) -> Fields:
        if record.get(b"owner") != self.owner.encode():
            raise Refusal(f"{kind}_not_found")
        return {name.decode(): value for name, value in record.items()}

    def page(
        self,
        kind: Kind,
        subset: tuple[str, ...],
        limit: int,
        cursor: str | None,
        wanted: JobFilter | None = None,
    ) -> tuple[list[Fields], str | None]:
        """Records older than `cursor`, which is a record's number, and the next cursor."""
        index, before = key("list", kind, self.owner, *subset), f"({cursor or '+inf'}"
        found = list(islice(self._listed(index, before, limit + 1, wanted), limit + 1))
        pipeline = self.store.redis.pipeline(transaction=False)  # 7.0 refuses MULTI when full.
        for record_id, _ in found[:limit]:
            pipeline.hgetall(key(kind, record_id.decode()))
        records = [self._own(kind, record) for record in pipeline.execute() if record]
        return records, f"{found[limit - 1][1]:.0f}" if len(found) > limit else None

    def _listed(
        self, index: str, before: str, least: int, wanted: JobFilter | None
    ) -> Iterator[tuple[bytes, float]]:
        """Ids and their numbers, newest first. A filter reads the request of each job in turn."""
        redis, count = self.store.redis, max(least, _SEARCHED_AT_ONCE) if wanted else least
        while found := redis.zrevrangebyscore(index, before, 0, 0, count, withscores=True):
            before = f"({found[-1][1]:.0f}"
            if wanted:
                reads = redis.pipeline(transaction=False)
                for job_id, _ in found:
                    reads.hget(key("job", job_id.decode()), "request")
                found = compress(found, map(wanted.admits, reads.execute()))
            yield from found

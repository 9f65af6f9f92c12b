"""The store in Redis: the script that changes it, its room, and its upkeep."""

import json
import logging
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from pydantic import BaseModel
from redis import Redis, RedisError
from redis.client import Pipeline

from unbraid.jobs.broker import Waker
from unbraid.jobs.connection import connection_pool, key
from unbraid.jobs.disk import Disk
from unbraid.jobs.logs import log
from unbraid.jobs.outages import LASTING, diagnose
from unbraid.jobs.problems import Refusal, problem
from unbraid.jobs.settings import Settings, SetupError
from unbraid.jobs.storage import Storage

SWEEP_SECONDS = 1.0

_USABLE_SHARE = 0.9  # Of Redis's maxmemory. The rest is for its buffers and for accepted work.
_PARTS = (
    "common",
    "datasets",
    "models",
    "queues",
    "jobs",
    "subsets",
    "attempts",
    "owners",
    "upkeep",
)
_SCRIPT = "\n".join((files(__package__) / "lua" / f"{part}.lua").read_text() for part in _PARTS)


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def as_fields(flat: list[bytes]) -> dict[str, bytes]:
    """A hash, from the list that a script returns for one."""
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}


class Census(BaseModel):
    """The state of the whole service, and totals since its store was made."""

    queued: int
    running: int
    workers: int
    stored_bytes: int
    succeeded: int = 0
    failed: int = 0
    canceled: int = 0
    lapsed: int = 0
    run_ms: int = 0


class Store:
    """Raises `RedisError` if Redis takes more than `patience` seconds over a command."""

    def __init__(self, settings: Settings, patience: float = 10) -> None:
        self.settings = settings
        self.redis: Any = Redis(connection_pool=connection_pool(settings, patience))
        self._script = self.redis.register_script(_SCRIPT)
        self._waker = Waker(settings, patience)

    def __reduce__(self) -> tuple[Any, ...]:
        """Passed to another process, it becomes that process's own connection."""
        return process_store, (self.settings,)

    @cached_property
    def storage(self) -> Storage | None:
        """Made on first use: S3's client does not outlive a fork."""
        url = self.settings.storage_url
        return Storage(url.get_secret_value()) if url else None

    def apply(
        self, operation: str, result: str = "", after: Pipeline | None = None, **arguments: Any
    ) -> Any:
        """Run one operation of the script, in one transaction with the commands in `after`."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            reply = self._script(args=[operation, json.dumps(given), result], client=after)
            must_wake, answer = reply if after is None else after.execute()[-1]
        except RedisError:  # Redis may have moved, and each idle connection would fail in its turn.
            self.redis.connection_pool.disconnect(inuse_connections=False)
            raise
        if must_wake:
            self._waker.wake_a_worker()
        if answer and answer[0] == b"refused":
            raise Refusal(answer[1].decode())
        return answer and answer[1]

    def sweep(self) -> None:
        """Recover the jobs of dead workers, replace lost messages, and delete what has expired."""
        crashed = problem("worker_lost").model_dump_json()
        for job_id in self.apply("sweep", crashed=crashed):
            log("lease lapsed", logging.WARNING, job_id=job_id.decode())

    def delete_loose_files(self) -> None:
        """Those of datasets that were deleted, or whose upload was refused or killed."""
        if self.storage:
            for dataset_id, due in as_fields(self.apply("loose_files")).items():
                self.storage.delete(dataset_id)
                self.apply("forget_files", id=dataset_id, due=due.decode())

    def reclaim_disk(self) -> None:
        """Have Redis rewrite its log without what was deleted, if that is worth it and fits."""
        if folder := self.settings.redis_folder:
            state = self.redis.info("memory", "persistence")
            is_idle = not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"])
            sizes = state.get("aof_current_size", 0), _used(state)
            if is_idle and Disk.of(folder).calls_for_rewrite(*sizes) and self.apply("may_rewrite"):
                self.redis.bgrewriteaof()

    def census(self) -> Census:
        return Census.model_validate(as_fields(self.apply("census")))

    def require_room(self, size: int = 0) -> None:
        """Refuse unless Redis can keep `size` more bytes, beside the results still to come."""
        reads = self.redis.pipeline(transaction=False).info("memory").hvals(key("reserved"))
        memory, reserved = reads.execute()
        if memory["maxmemory_policy"] != "noeviction":
            raise Refusal("store_may_evict")
        size += sum(map(int, reserved))
        if 0 < _USABLE_SHARE * memory["maxmemory"] < _used(memory) + size:
            raise Refusal("store_full")
        if folder := self.settings.redis_folder:  # A rewrite of the log takes a second copy of all.
            Disk.of(folder).require_room(_used(memory) + 2 * size)

    def check_at_start(self) -> None:
        """Refuse a Redis that is set up wrongly. One that is down is checked as it is used."""
        try:
            state = self.redis.info("memory", "persistence")
            self.sweep()
        except RedisError as error:
            if (refusal := diagnose(error)).problem.code in LASTING:
                raise SetupError(str(refusal)) from None
            return
        if state["maxmemory_policy"] != "noeviction":
            raise SetupError(str(Refusal("store_may_evict")))
        if not state["aof_enabled"]:
            log("Redis has appendonly off, and will lose jobs if it stops", logging.WARNING)
        if not state["maxmemory"]:
            log("Redis has no maxmemory, and will be killed if it fills up", logging.WARNING)

    def check_storage_at_start(self) -> None:
        """Refuse a folder or bucket that is missing. One that is down is checked as it is used."""
        try:
            if self.storage:
                self.storage.check()
        except Refusal as refusal:
            if refusal.problem.code == "storage_mismatch":
                raise SetupError(
                    f"UNBRAID_STORAGE_URL is wrong. {refusal.problem.detail}"
                ) from None


@cache
def process_store(settings: Settings) -> Store:
    return Store(settings)


def _used(memory: dict[str, Any]) -> int:
    return int(memory["used_memory"] - memory["mem_not_counted_for_evict"])

"""The connection to Redis, the script that changes it, and its upkeep."""

import json
import logging
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import BaseModel
from redis import AuthenticationError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.retry import Retry

from unbraid.jobs.logs import log
from unbraid.jobs.problems import Refusal, problem
from unbraid.jobs.settings import Settings, SetupError

SWEEP_SECONDS = 1.0

Result = TypeVar("Result")

_PARTS = ("common", "datasets", "jobs", "attempts", "upkeep")
_SCRIPT = "\n".join((files(__package__) / "lua" / f"{part}.lua").read_text() for part in _PARTS)


def key(*parts: str) -> str:
    return ":".join(("unbraid", *parts))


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

    def __init__(self, settings: Settings, patience: float = 30) -> None:
        self.settings = settings
        self.redis: Any = Redis.from_url(
            settings.redis_url.get_secret_value(),
            socket_timeout=patience,
            socket_connect_timeout=patience,
            retry=Retry(NoBackoff(), 0),
            max_connections=1000,
            protocol=2,
        )
        self._script = self.redis.register_script(_SCRIPT)

    def __reduce__(self) -> tuple[Any, ...]:
        """Passed to another process, it becomes that process's own connection."""
        return process_store, (self.settings,)

    def apply(
        self, operation: str, result: str = "", after: Pipeline | None = None, **arguments: Any
    ) -> Any:
        """Run one operation of the script, in one transaction with the commands in `after`."""
        given = {name: value for name, value in arguments.items() if value is not None}
        answer = self._script(args=[operation, json.dumps(given), result], client=after)
        if after is not None:
            answer = after.execute()[-1]
        if answer and answer[0] == b"refused":
            raise Refusal(answer[1].decode())
        return answer and answer[1]

    @staticmethod
    def persist(action: Callable[[], Result]) -> Result:
        """Repeat `action` until Redis is there to answer it."""
        while True:
            try:
                return action()
            except RedisError:
                time.sleep(0.25)

    def sweep(self) -> None:
        """Recover the jobs of dead workers, replace lost messages, and delete what has expired."""
        crashed = problem("worker_lost").model_dump_json()
        for job_id in self.apply("sweep", crashed=crashed):
            log("lease lapsed", logging.WARNING, job_id=job_id.decode())

    def census(self) -> Census:
        return Census.model_validate(as_fields(self.apply("census")))

    def require_usable(self) -> None:
        memory = self.redis.info("memory")
        if memory["maxmemory_policy"] != "noeviction":
            raise Refusal("store_may_evict")
        if 0 < memory["maxmemory"] <= memory["used_memory"] - memory["mem_not_counted_for_evict"]:
            raise Refusal("store_full")

    def check_at_start(self) -> None:
        """Refuse a Redis that may evict. One that is down is checked at each write instead."""
        try:
            if self.redis.info("memory")["maxmemory_policy"] != "noeviction":
                raise SetupError(str(Refusal("store_may_evict")))
            if not self.redis.info("persistence")["aof_enabled"]:
                log("Redis has appendonly off, and will lose jobs if it stops", logging.WARNING)
        except AuthenticationError:
            raise SetupError("Redis refuses the password in UNBRAID_REDIS_URL.") from None
        except RedisError as error:
            log("Redis is not answering yet", logging.WARNING, error=type(error).__name__)


@cache
def process_store(settings: Settings) -> Store:
    return Store(settings)

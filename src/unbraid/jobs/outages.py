"""Why Redis did not do something, and whether waiting can help."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ssl import SSLEOFError, SSLError
from typing import TypeVar

from redis import RedisError, exceptions

from unbraid.jobs.logs import log
from unbraid.jobs.problems import Refusal, problem

Result = TypeVar("Result")

LASTING = ("store_denied", "store_tls", "store_misconfigured")  # Only an operator can mend these.

_CODES = {
    "OOM": "store_full",
    "MISCONF": "disk_full",
    "READONLY": "store_read_only",
    "NOPERM": "store_denied",
    **dict.fromkeys(("BUSY", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED"), "store_unavailable"),
}
_LOG_SECONDS = 30
_PERSIST_SECONDS = 600

_logged_at: dict[str, float] = {}


def diagnose(error: RedisError) -> Refusal:
    """The cause of `error`, which is also logged, once in a while for each cause."""
    code = _code(error)
    # A pipeline puts the command, and so perhaps data, before Redis's own words.
    words = str(error).rpartition("caused error: ")[2].partition(" script: ")[0][:200]
    if time.monotonic() > _logged_at.get(code, -_LOG_SECONDS) + _LOG_SECONDS:
        _logged_at[code] = time.monotonic()
        log("Redis cannot be used", logging.WARNING, code=code, reason=words)
    if code in LASTING or getattr(error, "status_code", None) == "NOREPLICAS":
        return Refusal(code, f"{problem(code).detail.rstrip('.')}: {words.rstrip('.')}.")
    return Refusal(code)


@contextmanager
def tolerated() -> Iterator[None]:
    """For work that is soon repeated: a fault of Redis is logged, and ends only the block."""
    try:
        yield
    except RedisError as error:
        diagnose(error)


def persist(action: Callable[[], Result]) -> Result:
    """Repeat `action` through an outage. Raises its error if it is not going to pass."""
    deadline = time.monotonic() + _PERSIST_SECONDS
    while True:
        try:
            return action()
        except RedisError as error:
            if diagnose(error).problem.code in LASTING or time.monotonic() > deadline:
                raise
        except Refusal as refusal:
            if refusal.problem.code != "storage_unavailable" or time.monotonic() > deadline:
                raise
            time.sleep(1)
        time.sleep(0.25)


def _code(error: RedisError) -> str:
    if isinstance(error, exceptions.AuthenticationError):
        return "store_denied"
    if isinstance(error, exceptions.ResponseError):
        return _CODES.get(error.status_code or "", "store_misconfigured")
    cause = error.__context__
    is_tls = isinstance(cause, SSLError) and not isinstance(cause, SSLEOFError)
    return "store_tls" if is_tls else "store_unavailable"

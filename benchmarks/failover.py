"""A primary Redis gives way to its replica while jobs keep arriving."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accepted import Accepted
from benchmarks.server import Api, RedisServer, Worker, wait_until

KINDS = ("address moved", "primary killed", "primary frozen", "Sentinel told to")

_MOST_JOBS = 200


@dataclass(frozen=True)
class Outcome:
    jobs: int
    correct: int
    recovery_seconds: float  # From the fault to the end of a job on the new primary.


def run(folder, kind, rows=2000):
    """In "address moved" the URL comes to lead elsewhere, as in a cloud. The rest use Sentinel."""
    with ExitStack() as stack:
        pair = _Pair(stack, Path(folder), with_sentinel=kind != "address moved")
        stack.enter_context(Worker(folder, lease_seconds=3, **pair.settings))
        api = stack.enter_context(Api(folder, **pair.settings))
        wait_until(lambda: api.http.get("/readyz").is_success)
        accepted, done = Accepted(api.http, rows), threading.Event()
        accepted.submit_round()
        submitting = stack.enter_context(ThreadPoolExecutor(1)).submit(_trickle, accepted, done)
        stack.callback(done.set)

        started = time.monotonic()
        pair.fail_over(kind)
        wait_until(lambda: pair.replica.client.role()[0] == b"master")
        accepted.ended(accepted.submit(on_dataset=True))
        seconds = time.monotonic() - started
        if kind == "Sentinel told to":  # Until then, the old primary would still take writes.
            wait_until(lambda: pair.primary.client.role()[0] == b"slave")
        done.set()
        submitting.result()
        return Outcome(len(accepted.columns), accepted.count_correct(), seconds)


def _trickle(accepted, done):
    while not done.wait(0.3) and len(accepted.columns) < _MOST_JOBS:
        accepted.submit()


class _Pair:
    def __init__(self, stack, folder, with_sentinel):
        def start(*lines, **options):
            return stack.enter_context(RedisServer(folder, *lines, **options))

        self._address = folder / "primary"
        self.primary = start(f"unixsocket {folder}/a", "repl-diskless-sync-delay 0")
        self.replica = start(f"unixsocket {folder}/b", f"replicaof 127.0.0.1 {self.primary.port}")
        wait_until(lambda: self.primary.client.set("seen", 1) and self.replica.client.get("seen"))
        if with_sentinel:
            watch = f"sentinel monitor Main 127.0.0.1 {self.primary.port} 1"
            self.sentinel = start(
                watch, "sentinel down-after-milliseconds Main 2000", sentinel=True
            )
            wait_until(lambda: self.sentinel.client.sentinel_slaves("Main"))
            self.settings = {"redis_url": "redis://Main/1", "redis_sentinels": self.sentinel.url}
        else:
            self._address.symlink_to("a")
            self.settings = {"redis_url": f"unix://{self._address}"}

    def fail_over(self, kind):
        if kind == "address moved":
            self.primary.client.execute_command("FAILOVER")
            self._address.unlink()
            self._address.symlink_to("b")
        elif kind == "Sentinel told to":
            wait_until(lambda: self.sentinel.client.sentinel_failover("Main"))
        else:
            self.primary.send_signal(signal.SIGKILL if kind == "primary killed" else signal.SIGSTOP)

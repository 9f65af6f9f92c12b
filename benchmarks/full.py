"""Redis and its disk fill up under queued jobs: first by uploads, and then by another program."""

import errno
import os
import signal
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.accepted import Accepted
from benchmarks.server import Server, SmallDiskServer, wait_until

MEMORY_BYTES = 40 << 20
DISK_BYTES = 96 << 20

_MOST_UPLOADS = 30


@dataclass(frozen=True)
class Outcome:
    jobs: int
    correct: int
    refused_as: str
    statuses_when_full: list[int]  # Of listing, reading, cancelling and deleting.
    redis_restarts: int


def redis(folder, rows=2000, **settings):
    with Server(folder, workers=1, redis_memory_bytes=MEMORY_BYTES, **settings) as server:
        filling = _Filling(server, rows)
        server.redis().config_set("maxmemory", 1)
        filling.go_on()
        server.redis().config_set("maxmemory", MEMORY_BYTES)
        return filling.outcome()


def disk(folder, rows=2000, **settings):
    with SmallDiskServer(folder, DISK_BYTES, workers=1, **settings) as server:
        filling, filler = _Filling(server, rows), server.data_dir / "filler"
        fill(filler)
        wait_until(lambda: not (server.data_dir / "run" / "reserve").exists())
        filling.go_on()
        return filling.outcome()  # With the filler still there, so on reclaimed space alone.


def fill(path):
    """Append to the file until its disk is full, or it is as large as the small disk."""
    with path.open("ab", buffering=0) as file:
        try:
            for _ in range(DISK_BYTES >> 20):
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


class _Filling:
    """With the worker held still, it queues jobs and then uploads until that is refused."""

    def __init__(self, server, rows):
        self._server, http = server, server.http
        os.kill(server.pid("worker"), signal.SIGSTOP)
        self._accepted = Accepted(http, rows)
        self._accepted.submit_round()
        self._spare = self._accepted.submit()
        del self._accepted.columns[self._spare]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"y": np.random.default_rng(0).random(700_000)}), sink)
        self._file, self._datasets = sink.getvalue().to_pybytes(), []
        while (reply := self._upload()).is_success and len(self._datasets) < _MOST_UPLOADS:
            self._datasets.append(reply.headers["location"])
        self._refused_as = reply.json().get("code")

    def go_on(self):
        """Use what must still work, and have a new worker end the jobs."""
        http, job = self._server.http, f"/v1/jobs/{self._spare}"

        def replies():
            yield from (http.get(path) for path in ("/v1/jobs", "/v1/datasets", job))
            yield from (http.post(f"{job}/cancel"), http.delete(job))
            self._server.kill("worker")
            yield from map(http.delete, self._datasets[:1])
            for job_id in self._accepted.columns:
                self._accepted.ended(job_id)
            yield from map(http.delete, self._datasets[1:])

        wait_until(lambda: http.get(job).is_success, 10)  # Redis may be starting again.
        self._statuses = sorted({reply.status_code for reply in replies()})

    def outcome(self):
        """Once there is room again."""
        wait_until(lambda: self._upload().is_success)
        self._accepted.submit()
        restarts = sum(event.get("child") == "redis" for event in self._server.events())
        jobs, correct = len(self._accepted.columns), self._accepted.count_correct()
        return Outcome(jobs, correct, self._refused_as, self._statuses, restarts)

    def _upload(self):
        return self._server.http.post("/v1/datasets", content=self._file)

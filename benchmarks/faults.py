"""Real fits through every kind of fault: `python -m benchmarks.faults [KILLS_OF_EACH]`.

Each round of kills uploads a dataset, submits five jobs, waits until one is running, and kills a
part with kill -9. Then come the same kills during jobs with `by` on datasets in S3, the
failovers, a full Redis, and a full disk.
"""

import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from benchmarks import failover, fleet, full
from benchmarks.accepted import Accepted
from benchmarks.s3 import WEED, S3Server
from benchmarks.server import Server, SmallDiskServer, wait_until

KINDS = ("pool process", "worker", "api", "redis", "everything")


@dataclass(frozen=True)
class Outcome:
    kills: int
    jobs: int
    correct: int
    results_written: int
    interrupted: int
    slowest_resume_seconds: float


def run(server, kills_of_each, rows=2000):
    accepted, kills = Accepted(server.http, rows), KINDS * kills_of_each
    for kind in kills:
        _wait_for_a_job(server, accepted.submit_round())
        kill(server, kind)
    jobs, correct = len(accepted.columns), accepted.count_correct()
    resumes = _resume_seconds(server)
    written = int(server.redis().hget("unbraid:totals", "succeeded"))
    return Outcome(len(kills), jobs, correct, written, len(resumes), max(resumes, default=0))


def _wait_for_a_job(server, submitted):
    """Until one runs, but none in its third attempt, in which a kill would rightly fail it."""

    def is_the_moment():
        jobs = server.http.get("/v1/jobs").json().get("items", [])
        waiting = [job for job in jobs if job["finished_at"] is None]
        if any(job["attempts"] + (job["status"] == "queued") > 2 for job in waiting):
            return None
        own = [job["status"] for job in waiting if job["id"] in submitted]
        return jobs and ("running" in own or not own)

    wait_until(is_the_moment)


def kill(server, kind):
    if kind == "pool process":
        starts = [e for e in server.events() if e["event"] in ("job started", "share started")]
        server.kill(starts[-1]["pid"])
    elif kind == "everything":
        server.kill(*server.children("worker"), "redis", "worker", "api", "serve")
        server.start()
    else:
        dead = server.pid(kind)
        server.kill(kind)
        wait_until(lambda: server.pid(kind) != dead)
    wait_until(server.is_ready)


def _resume_seconds(server):
    """For each interrupted attempt, the time from its start, before the kill, to the next's."""
    latest, gaps = {}, []
    for event in server.events():
        if event["event"] == "job started":
            now = datetime.fromisoformat(event["time"])
            if event["job_id"] in latest:
                gaps.append((now - latest[event["job_id"]]).total_seconds())
            latest[event["job_id"]] = now
    return gaps


def _kills(folder, kills_of_each):
    with Server(folder) as server:
        return run(server, kills_of_each)


def _fleet(folder):
    with S3Server(folder) as s3, Server(folder, storage_url=s3.url) as server:
        return fleet.run(server, s3, kill, ("upload", *KINDS))


def main(kills_of_each=20):
    """Print each fault's outcome, and return whether no job was lost."""
    faults = {"kill -9": partial(_kills, kills_of_each=int(kills_of_each))}
    if WEED.exists():
        faults["kill -9, with by and S3"] = _fleet
    else:
        print("by and S3: left out, since scripts/test has not installed SeaweedFS")
    faults |= {f"failover, {kind}": partial(failover.run, kind=kind) for kind in failover.KINDS}
    faults |= {"full Redis": full.redis, "full disk": full.disk}
    if not SmallDiskServer.is_possible():
        del faults["full disk"]
        print("full disk: left out, since `unshare -rm` cannot make a small one here")
    passed = True
    for name, fault in faults.items():
        with tempfile.TemporaryDirectory() as folder:
            outcome = fault(folder)
        print(f"{name}: {outcome}", flush=True)
        passed &= not getattr(outcome, "orphans", 0)
        passed &= (
            outcome.jobs == outcome.correct == getattr(outcome, "results_written", outcome.jobs)
        )
    return passed


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))

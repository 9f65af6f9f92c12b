"""Real fits through kill -9 of every part: `python -m benchmarks.faults [KILLS_OF_EACH]`.

Each round uploads a dataset, submits five jobs, waits until one is running, and kills a part.
A job is correct if it succeeds with the result of the same fit in this process.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime

import numpy as np

import unbraid
from benchmarks.server import Server, wait_until

KINDS = ("pool process", "worker", "api", "redis", "everything")
JOBS_PER_KILL = 5


@dataclass(frozen=True)
class Outcome:
    kills: int
    jobs: int
    correct: int
    results_written: int
    interrupted: int
    slowest_resume_seconds: float


def run(server, kills_of_each, rows=2000):
    expected, kills = {}, KINDS * kills_of_each
    for number, kind in enumerate(kills):
        submitted = _submit_round(server, number, rows)
        expected |= submitted
        _kill(server, kind, submitted)
        wait_until(server.is_ready)
    jobs = [_ended(server, job_id) for job_id in expected]
    correct = sum(_is_correct(job, *expected[job["id"]]) for job in jobs)
    resumes = _resume_seconds(server)
    written = server.redis().hget("unbraid:totals", "succeeded")
    return Outcome(
        len(kills), len(jobs), correct, int(written), len(resumes), max(resumes, default=0)
    )


def _submit_round(server, number, rows):
    """The columns of each new job, by its id. The first job reads a dataset."""
    submitted = {}
    for index in range(JOBS_PER_KILL):
        rng = np.random.default_rng([number, index])
        x = rng.random(rows)
        y = np.where(rng.random(rows) < 0.65, 2 * np.sin(5 * x), 3 - 4 * x) + rng.normal(
            0, 0.3, rows
        )
        columns = {"x": x.tolist(), "y": y.tolist()}
        if index == 0:
            dataset = _post(server, "/v1/datasets", f"{number}", columns)
            columns = {"dataset": dataset, "x": "x", "y": "y"}
        body = {"model": "regression", "n_components": 2, **columns}
        submitted[_post(server, "/v1/jobs", f"{number}.{index}", body)] = x, y
    return submitted


def _post(server, path, key, body):
    """Retry, as a careful caller would, until the request is acknowledged."""
    headers = {"Idempotency-Key": key}
    return wait_until(lambda: server.http.post(path, json=body, headers=headers).json().get("id"))


def _kill(server, kind, submitted):
    """Kill while a job runs, but not in a job's third attempt, which would rightly fail it."""

    def is_the_moment():
        jobs = server.http.get("/v1/jobs").json().get("items", [])
        waiting = [job for job in jobs if job["finished_at"] is None]
        if any(job["attempts"] + (job["status"] == "queued") > 2 for job in waiting):
            return None
        own = [job["status"] for job in waiting if job["id"] in submitted]
        return jobs and ("running" in own or not own)

    wait_until(is_the_moment)
    if kind == "pool process":
        server.kill([e["pid"] for e in server.events() if e["event"] == "job started"][-1])
    elif kind == "everything":
        server.kill(*server.children("worker"), "redis", "worker", "api", "serve")
        server.start()
    else:
        dead = server.pid(kind)
        server.kill(kind)
        wait_until(lambda: server.pid(kind) != dead)


def _ended(server, job_id):
    def look():
        job = server.http.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=10"}).json()
        return job.get("finished_at") and job

    return wait_until(look, 120)


def _is_correct(job, x, y):
    if job["status"] != "succeeded":
        return False
    served, local = unbraid.from_json(json.dumps(job["result"])), unbraid.fit_regression(x, y, 2)
    return bool(np.allclose(served.curves, local.curves, atol=1e-6))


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(folder) as running:
        outcome = run(running, int(sys.argv[1]) if sys.argv[1:] else 20)
    print(outcome)
    sys.exit(not outcome.jobs == outcome.correct == outcome.results_written)

"""Scoring with a model, many subsets in one job, and more data than Redis could hold."""

import time
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import unbraid
from benchmarks.fleet import count_same, fit_locally, machines
from benchmarks.measure import Line, Lines, Run, at_least, at_most, duration
from benchmarks.s3 import WEED, S3Server
from benchmarks.server import Server

METHOD = (
    "Wall time, with the caller and the server on one machine. Scoring is the median of 1,000 "
    "requests for one (x, y) row, each after a health check. Subsets have 500 rows and K given, "
    "and are timed from the submission to the job's end."
)
HEADINGS = ("work", "measured", "compared with", "ratio", "target", "met")

_MEMORY = 32 << 20
_FIT = {"x": "x", "y": "y", "n_components": 2}


def report(run: Run) -> None:
    run.print_table("Models, subsets and storage", METHOD, HEADINGS, _lines(run.quick))


def _lines(quick: bool) -> Lines:
    count = 20 if quick else 500
    with TemporaryDirectory() as folder, Server(folder, workers=2) as server:
        yield "scoring one row", partial(scoring, server)
        yield f"{count} subsets, two workers", partial(subsets, server, count)
    if WEED.exists():
        yield "datasets in S3", storage


def scoring(server: Server) -> Line:
    frame, http = machines(1, 2000), server.http
    fit = unbraid.fit_regression(frame["x"], frame["y"], 2)
    http.put("/v1/models/m", content=fit.to_json()).raise_for_status()
    row, checks, scores = {"x": [0.3], "y": [1.9]}, [], []
    for _ in range(1000):
        checks.append(http.get("/healthz").elapsed.total_seconds())
        reply = http.post("/v1/models/m/predict", json=row).raise_for_status()
        scores.append(reply.elapsed.total_seconds())
    score, check = median(scores), median(checks)
    compared = f"{duration(check)} for a health check"
    return duration(score), compared, *at_most(score / check, 3)


def subsets(server: Server, count: int) -> Line:
    frame = machines(count, 500)
    with unbraid.Client(server.url) as client:
        dataset, start = client.upload(frame), time.perf_counter()
        job = client.wait_for_end(client.submit(data=dataset, by="machine", **_FIT))
        middle, local, end = time.perf_counter(), fit_locally(frame), time.perf_counter()
        same = count_same(client.get_fit(job), local)
    served, alone = middle - start, end - middle
    return (
        *(f"{duration(served)}; {same} fits the same", f"{duration(alone)} in one process"),
        *at_least(alone / served, 1.7),
    )


def storage() -> Line:
    """Only datasets whose fit finds the true weights count."""
    stored, jobs = 0, []
    with (
        TemporaryDirectory() as folder,
        S3Server(folder) as s3,
        Server(folder, storage_url=s3.url, redis_memory_bytes=_MEMORY) as server,
        unbraid.Client(server.url) as client,
    ):
        while stored < 10 * _MEMORY:
            dataset = client.upload(machines(1, 1_500_000, seed=len(jobs)))
            jobs.append((client.submit(data=dataset, **_FIT), dataset.bytes))
            stored += dataset.bytes
        fitted = sum(size for job, size in jobs if abs(client.wait(job).weights[0] - 0.65) < 0.01)
        peak = server.redis().info("memory")["used_memory_peak"]
    return (
        f"{fitted >> 20} of {stored >> 20} MiB fitted, in {len(jobs)} datasets",
        f"{_MEMORY >> 20} MiB of `maxmemory`, of which Redis used {peak >> 20}",
        *at_least(fitted / _MEMORY, 10),
    )

"""What the service adds to a fit, on a real `unbraid serve` with two workers."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from operator import call
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import httpx
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic_core import from_json

import unbraid
from benchmarks.measure import Line, Lines, Run, at_least, at_most, duration, elapsed, timed
from benchmarks.models import CURVES
from benchmarks.scoring import error_of, fit_to, geometric_mean
from benchmarks.server import Server

METHOD = (
    "Wall time, with the caller and the server on one machine. Jobs have K given and wait with "
    "`Prefer: wait`; small ones carry their rows as JSON, and many are sent by four callers at "
    "once. The CSV has two columns of five decimals, and `pandas.read_csv` has its default options."
)
HEADINGS = ("work", "measured", "compared with", "error; alone", "ratio", "target", "met")

Work = Callable[[], Any]

_JSON_AND_WAIT = {"Content-Type": "application/json", "Prefer": "wait=120"}
_POLL_PAUSE = 0.02
_TURNS = 11


def report(run: Run) -> None:
    with TemporaryDirectory() as folder, Server(folder, workers=2) as server:
        lines = _lines(server, Path(folder, "rows.csv"), run.quick)
        run.print_table("Through the service", METHOD, HEADINGS, lines)


def _lines(server: Server, csv: Path, quick: bool) -> Lines:
    fits, jobs = [], []
    for model in CURVES.values():
        (x, y), k = model.columns(2_000), len(model.weights)
        fits.append(partial(fit_to, {"x": x, "y": y}, k))
        jobs.append(partial(_submit, server.http, _body(k, x=x.tolist(), y=y.tolist())))
    replies = _at_once(jobs)  # Also warms the workers.
    errors = "; ".join(
        f"{geometric_mean(map(error_of, CURVES.values(), results)):.4f}"
        for results in (map(_result, replies), map(call, fits))
    )
    yield "a 2,000-row job", partial(_one_job, jobs, fits, errors)
    rounds = 2 if quick else 15
    many = partial(_many_jobs, jobs * rounds, fits * rounds, errors)
    yield f"{rounds * len(jobs)} such jobs, two workers", many

    rows = 10**6 if quick else 10**7
    lines = cache(partial(_large_upload, server, csv, rows, replies[0].json()["id"]))
    yield f"a CSV of {rows:,} rows, upload to result", lambda: lines()[0]
    yield "status polls during that upload", lambda: lines()[1]


def _one_job(jobs: list[Work], fits: list[Work], errors: str) -> Line:
    times = [_in_turn(job, fit) for job, fit in zip(jobs, fits, strict=True)]
    served, alone = map(geometric_mean, zip(*times, strict=True))
    compared = f"{duration(alone)} for the fit alone"
    return duration(served), compared, errors, *at_most(served / alone, 1.2)


def _in_turn(*works: Work) -> list[float]:
    """The median wall time of each. Taking turns, they share the machine's changes of speed."""
    rounds = [[timeit(work, "gc.enable()", number=1) for work in works] for _ in range(_TURNS)]
    return [median(own) for own in zip(*rounds, strict=True)]


def _many_jobs(jobs: list[Work], fits: list[Work], errors: str) -> Line:
    served, alone = elapsed(partial(_at_once, jobs)), elapsed(lambda: list(map(call, fits)))
    return (
        *(f"{len(jobs) / served:.1f} a second", f"{len(fits) / alone:.1f} in one process"),
        *(errors, *at_least(alone / served, 1.5)),
    )


def _at_once(jobs: list[Work]) -> list[Any]:
    with ThreadPoolExecutor(4) as callers:
        return list(callers.map(call, jobs))


def _large_upload(server: Server, csv: Path, rows: int, job_id: str) -> tuple[Line, Line]:
    """The line of the upload, and that of the polls meanwhile."""
    model = CURVES["crossing"]
    x, y = (column.round(5) for column in model.columns(rows))
    pyarrow.csv.write_csv(pa.table({"x": x, "y": y}), csv)
    reading = elapsed(partial(pd.read_csv, csv))
    fitting, fit = timed(partial(unbraid.fit_regression, x, y, 2), time.perf_counter)

    with server.client() as poller, ThreadPoolExecutor(1) as uploader:
        idle = median(_poll(poller, job_id) for _ in range(50))
        start = time.perf_counter()
        upload = uploader.submit(_upload, server.http, csv)
        busy = [_poll(poller, job_id)]
        while not upload.done():
            busy.append(_poll(poller, job_id))
    job = _submit(server.http, _body(2, dataset=upload.result(), x="x", y="y"))
    served = time.perf_counter() - start
    whole = (
        duration(served),
        f"{duration(reading)} for `read_csv`, {duration(fitting)} for the fit",
        f"{error_of(model, _result(job)):.4f}; {error_of(model, fit):.4f}",
        *at_most(served / (reading + fitting), 4),
    )
    polls = (
        *(f"{duration(median(busy))}, the median of {len(busy)}", f"{duration(idle)} when idle"),
        *("", *at_most(median(busy) / idle, 3)),
    )
    return whole, polls


def _body(k: int, **columns: Any) -> str:
    return json.dumps({"model": "regression", "n_components": k, **columns})


def _submit(http: httpx.Client, body: str) -> httpx.Response:
    reply = http.post("/v1/jobs", content=body, headers=_JSON_AND_WAIT).raise_for_status()
    if from_json(reply.content)["status"] != "succeeded":
        raise RuntimeError(f"A job did not succeed: {reply.text}")
    return reply


def _result(job: httpx.Response) -> unbraid.RegressionFit | unbraid.MixtureFit:
    return unbraid.from_json(json.dumps(job.json()["result"]))


def _upload(http: httpx.Client, csv: Path) -> str:
    with csv.open("rb") as file:
        return http.post("/v1/datasets", content=file).raise_for_status().json()["id"]


def _poll(http: httpx.Client, job_id: str) -> float:
    time.sleep(_POLL_PAUSE)
    return http.get(f"/v1/jobs/{job_id}").raise_for_status().elapsed.total_seconds()

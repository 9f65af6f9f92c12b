"""What the service adds to a fit, on a real `unbraid serve` with two workers."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import unbraid
from benchmarks.measure import Line, at_least, at_most, duration, elapsed, print_table, timed
from benchmarks.models import CURVES
from benchmarks.scoring import error_of, fit_columns, geometric_mean
from benchmarks.server import Server

METHOD = (
    "Wall time, with the caller and the server on one machine. Jobs have K given and wait with "
    "`Prefer: wait`; small ones carry their rows as JSON, and many are sent by four callers at "
    "once. The CSV has two columns of five decimals, and `pandas.read_csv` has its default options."
)
HEADINGS = ("work", "measured", "compared with", "error; alone", "ratio", "target", "met")

_JSON_AND_WAIT = {"Content-Type": "application/json", "Prefer": "wait=120"}
_POLL_PAUSE = 0.02


def run(quick: bool) -> None:
    with TemporaryDirectory() as folder, Server(folder, workers=2) as server:
        lines = _lines(server, Path(folder, "rows.csv"), quick)
        print_table("Through the service", METHOD, HEADINGS, lines)


def _lines(server: Server, csv: Path, quick: bool) -> Iterator[Line]:
    samples = [(model.columns(2_000), len(model.weights)) for model in CURVES.values()]
    bodies = [_body(k, x=x.tolist(), y=y.tolist()) for (x, y), k in samples]
    with ThreadPoolExecutor(4) as callers:
        jobs = list(callers.map(partial(_submit, server.http), bodies))  # Also warms the workers.
        fits = [fit_columns(*sample) for sample in samples]
        errors = "; ".join(
            f"{geometric_mean(map(error_of, CURVES.values(), results)):.4f}"
            for results in (map(_result, jobs), fits)
        )

        served = geometric_mean(elapsed(partial(_submit, server.http, body)) for body in bodies)
        alone = geometric_mean(elapsed(partial(fit_columns, *sample)) for sample in samples)
        yield (
            *("a 2,000-row job", duration(served), f"{duration(alone)} for the fit alone"),
            *(errors, *at_most(served / alone, 1.3)),
        )

        rounds = 3 if quick else 15
        count = rounds * len(bodies)
        served = elapsed(lambda: list(callers.map(partial(_submit, server.http), bodies * rounds)))
        alone = elapsed(lambda: [fit_columns(*sample) for sample in samples * rounds])
        yield (
            *(f"{count} such jobs, two workers", f"{count / served:.1f} a second"),
            *(f"{count / alone:.1f} in one process", errors, *at_least(alone / served, 1.5)),
        )
    yield from _large_upload(server, csv, 2 * 10**6 if quick else 10**7, jobs[0].json()["id"])


def _large_upload(server: Server, csv: Path, rows: int, job_id: str) -> Iterator[Line]:
    model = CURVES["crossing"]
    x, y = (column.round(5) for column in model.columns(rows))
    pyarrow.csv.write_csv(pa.table({"x": x, "y": y}), csv)
    reading = elapsed(partial(pd.read_csv, csv))
    fitting, fit = timed(partial(fit_columns, (x, y), 2), time.perf_counter)

    with server.client() as poller, ThreadPoolExecutor(1) as uploader:
        idle = median(_poll(poller, job_id) for _ in range(50))
        start = time.perf_counter()
        upload = uploader.submit(_upload, server.http, csv)
        busy = [_poll(poller, job_id)]
        while not upload.done():
            busy.append(_poll(poller, job_id))
    job = _submit(server.http, _body(2, dataset=upload.result(), x="x", y="y"))
    served = time.perf_counter() - start
    yield (
        *(f"a CSV of {rows:,} rows, upload to result", duration(served)),
        f"{duration(reading)} for `read_csv`, {duration(fitting)} for the fit",
        f"{error_of(model, _result(job)):.4f}; {error_of(model, fit):.4f}",
        *at_most(served / (reading + fitting), 4),
    )
    yield (
        f"status polls during that upload, median of {len(busy)}",
        *(duration(median(busy)), f"{duration(idle)} when idle", ""),
        *at_most(median(busy) / idle, 3),
    )


def _body(k: int, **columns: Any) -> str:
    return json.dumps({"model": "regression", "n_components": k, **columns})


def _submit(http: httpx.Client, body: str) -> httpx.Response:
    reply = http.post("/v1/jobs", content=body, headers=_JSON_AND_WAIT).raise_for_status()
    if reply.json()["status"] != "succeeded":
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

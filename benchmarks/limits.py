"""Go past each limit of the service, under caps: `python -m benchmarks.limits`. Linux only.

Every process of the server may allocate `MEMORY_CAP`, and every answer may take `TIME_CAP`.
The limits are the defaults, except those on queued jobs and stored bytes.
"""

import gzip
import io
import json
import re
import resource
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.server import Server

MEMORY_CAP = 4 << 30
TIME_CAP = 60
QUEUED_JOBS = 200
STORED_BYTES = 512 << 20
MIB = 1 << 20

FIT = {"model": "mixture", "y": np.random.default_rng(0).normal(size=500).tolist()}


def cases(server):
    """Each case's name, the problem code or status that it must get, and its request."""

    def post(path, content):
        """Bytes go under their Content-Length, and an iterator of them without one."""
        content = io.BytesIO(content) if isinstance(content, bytes) else content
        response = server.http.post(path, content=content)
        return str(response.status_code), response.json().get("code", "")

    def upload(content):
        return partial(post, "/v1/datasets", content)

    def submit(body):
        return partial(post, "/v1/jobs", body if type(body) is bytes else json.dumps(body).encode())

    yield "an upload announced as 1 TB", "413", lambda: _announce(server, 10**12)
    yield "3 GiB uploaded unannounced", "too_large", upload(repeat(b"1\n" * (MIB // 2), 3072))
    yield "gzip that unpacks to 20 GiB", "too_large", upload(gzip.compress(b"1\n" * 8 * MIB) * 1280)
    yield "51 million rows", "too_many_rows", upload(b"y\n" + b"1\n" * 51_000_000)
    yield "100,000 columns", "too_many_columns", upload((b"1," * 99_999 + b"1\n") * 3)
    yield "a JSON file nested a million deep", "413", upload(b"[" * 10**6 + b"]" * 10**6)
    yield "a job's body of 200 MiB", "too_large", submit(b" " * (200 * MIB))
    yield "a job's body nested 60 million deep", "too_nested", submit(b"[" * 60_000_000)
    yield "n_components = 1,000,000", "invalid_option", submit(FIT | {"n_components": 10**6})
    yield "grid_size = 1,000,000,000", "invalid_option", submit(FIT | {"grid_size": 10**9})
    yield "bootstrap = 1,000,000,000", "invalid_option", submit(FIT | {"bootstrap": 10**9})
    zeros = b'{"model": "mixture", "y": [%s0]}' % (b"0," * (31 * MIB))
    yield "62 MiB of inline zeros", "too_large", submit(zeros)
    numbers = np.random.default_rng(0).normal(5, 1, 8_000_000).round(4).tolist()
    yield "within the limits: 8 million inline numbers", "202", submit(FIT | {"y": numbers})
    large = upload(_csv(10_000_000))
    yield "within the limits: a CSV of 10 million rows", "201", large
    yield from _output_cases(server)
    for _ in range(3):
        if large()[0] == "429":
            break
    yield "stored bytes: that CSV once too often", "too_many_stored_bytes", large
    slow = submit(FIT | {"bootstrap": 1000, "n_components": 8})
    for _ in range(2 * QUEUED_JOBS):
        if slow()[0] == "429":
            break
    yield "one queued job too many", "too_many_queued_jobs", slow


def _output_cases(server):
    """They use the newest dataset."""

    def fitted(**body):
        reply = server.http.post("/v1/jobs", json=body, headers={"Prefer": f"wait={TIME_CAP}"})
        return reply.headers["location"]

    def read(method, path, callers=1, **options):
        def call(_):
            with server.http.stream(method, path, **options) as response:
                size = sum(map(len, response.iter_raw()))
            return str(response.status_code), f"with {size / MIB:.0f} MiB"

        with ThreadPoolExecutor(callers) as pool:
            return max(pool.map(call, range(callers)))

    dataset = server.http.get("/v1/datasets?limit=1").json()["items"][0]["id"]
    job = fitted(model="regression", dataset=dataset, x="x", y="y", n_components=2)
    yield "one row of that CSV", "200", partial(read, "GET", f"{job}/rows?limit=1")
    yield "all its rows as CSV", "200", partial(read, "GET", f"{job}/rows.csv")
    body = {"x": [0.5] * 10_000, "quantiles": np.linspace(0.04, 0.96, 20).tolist()}
    predictions = partial(read, "POST", f"{job}/predict", 16, json=body)
    yield "16 predictions at once, each of 10,000 rows and 20 quantiles", "200", predictions
    notes = pa.DictionaryArray.from_arrays(np.zeros(10_000, "int32"), ["n" * 60_000])
    pyarrow.parquet.write_table(pa.table({"y": FIT["y"] * 20, "note": notes}), file := io.BytesIO())
    dataset = server.http.post("/v1/datasets", content=file.getvalue()).json()["id"]
    page = f"{fitted(model='mixture', dataset=dataset, y='y', n_components=1)}/rows?limit=10000"
    yield "a page of 10,000 rows that repeat a note of 60 kB", "200", partial(read, "GET", page)


def _announce(server, size):
    with socket.create_connection(("127.0.0.1", server.port), TIME_CAP) as connection:
        head = f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
        connection.sendall(head.encode())
        return connection.recv(12).split()[1].decode(), "too_large"


def _csv(rows):
    x, y = np.random.default_rng(0).random((2, rows)).round(6)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table({"x": x, "y": y}), sink)
    return sink.getvalue().to_pybytes()


def _peak_mib(pids):
    """The highest resident memory among `pids` since the last call."""
    peaks = [0]
    for pid in pids:
        status = Path(f"/proc/{pid}/status").read_text()
        peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", status))
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    return max(peaks) >> 10


def run(server):
    """Print a table, and return whether every case ended as it must."""
    print("| input | answer | seconds | API, MiB | helper, MiB |\n|---|---|---|---|---|")
    server.http.post("/v1/datasets", content="y\n1\n")  # Wait for a helper.
    passed = True
    for name, expected, send in cases(server):
        _peak_mib([server.pid("api"), *server.children("api")])
        started = time.perf_counter()
        outcome = send()
        seconds = time.perf_counter() - started
        peaks = _peak_mib([server.pid("api")]), _peak_mib(server.children("api"))
        passed &= expected in outcome and seconds < TIME_CAP
        answer = " ".join(outcome).strip()
        print(f"| {name} | {answer} | {seconds:.2f} | {peaks[0]} | {peaks[1]} |", flush=True)
    return passed and server.is_ready()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))  # The server inherits it.
    limits = {"max_queued_jobs": QUEUED_JOBS, "max_stored_bytes": STORED_BYTES, "drain_seconds": 0}
    with tempfile.TemporaryDirectory() as folder, Server(folder, 1, **limits) as running:
        sys.exit(not run(running))

"""Limits and outages, on a server whose limits are low."""

import gzip
import os
import signal
import socket
from contextlib import ExitStack

import httpx
import pytest
from benchmarks.server import Api, Server, wait_until
from tests.service.calls import (
    CSV,
    CURVES,
    GROUPS,
    LONG,
    WAIT,
    fitted,
    reached,
    refusal,
    submit,
    upload,
)


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {
        "max_upload_bytes": 1_000_000,
        "max_json_bytes": 200_000,
        "max_rows": 60_000,
        "max_columns": 5,
        "max_queued_jobs": 1,
        "max_stored_bytes": 2_000_000,
        "job_seconds": 4,
        "stall_seconds": 2,
    }
    with Server(
        tmp_path_factory.mktemp("tight"), 1, drain_seconds=0, oldest_redis=True, **limits
    ) as running:
        yield running


def begun_upload(port):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    head = "POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n\r\n"
    connection.sendall(head.encode() + CSV.encode())
    return connection


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/datasets"])
def test_a_large_body_is_refused_before_it_is_sent_or_as_it_arrives(tight, path):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=30) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**12}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    unannounced = (b" " * 100_000 for _ in range(20))
    assert refusal(tight.http.post(path, content=unannounced)) == (413, "too_large")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (gzip.compress(b"y\n" + b"1\n" * 10**6), "too_large"),
        (b"y\n" + b"1\n" * 60_001, "too_many_rows"),
        (b"a,b,c,d,e,f\n1,2,3,4,5,6\n", "too_many_columns"),
    ],
    ids=["unpacked", "rows", "columns"],
)
def test_files_past_a_limit(tight, content, code):
    assert refusal(tight.http.post("/v1/datasets", content=content)) == (413, code)


def test_inline_values_count_as_eight_bytes_each(tight):
    body = b'{"model": "mixture", "y": [%s0]}' % (b"0," * 30_000)
    assert refusal(tight.http.post("/v1/jobs", content=body)) == (413, "too_large")


def test_a_stalled_upload_is_ended_and_leaves_no_file(tight):
    with begun_upload(tight.port) as connection:
        wait_until(lambda: list(tight.data_dir.glob("run/unbraid-*/body")))
        assert connection.recv(12) == b"HTTP/1.1 408"
    wait_until(lambda: not list(tight.data_dir.glob("run/unbraid-*")))


def test_an_export_that_is_not_read_is_ended(tight):
    job = fitted(tight.http, CURVES)
    body = {"x": [0.5] * 24_000, "quantiles": [n / 21 for n in range(1, 21)]}
    with tight.http.stream("POST", f"{job}/predict.csv", json=body) as response:
        wait_until(lambda: not list(tight.data_dir.glob("run/unbraid-*")))
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()
    tight.http.delete(job)


def test_a_new_api_removes_the_files_of_a_killed_one_but_not_of_a_live_one(tight, tmp_path):
    def start_uploading():
        api = stack.enter_context(Api(tmp_path, redis_url=tight.redis_url))
        before = set(tmp_path.glob("unbraid-*/body"))
        stack.enter_context(begun_upload(api.port))
        (file,) = wait_until(lambda: set(tmp_path.glob("unbraid-*/body")) - before)
        os.utime(file.parent, (0, 0))
        return api, file

    with ExitStack() as stack:
        (_, in_use), (killed, orphan) = start_uploading(), start_uploading()
        killed.kill()
        stack.enter_context(Api(tmp_path, redis_url=tight.redis_url))
        wait_until(lambda: not orphan.parent.exists())
        assert in_use.exists()


def test_a_worker_whose_pool_is_frozen_is_not_ready(tight):
    pool = tight.children("worker")
    try:
        for pid in pool:
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: not tight.is_ready())
        assert refusal(tight.http.get("/readyz")) == (503, "no_workers")
    finally:
        for pid in pool:
            os.kill(pid, signal.SIGCONT)
    wait_until(tight.is_ready)


def test_deleting_makes_room(tight):
    content = "x,y\n" + "1.5,2.5\n" * 50_000
    kept = [upload(tight.http, content) for _ in range(2)]
    assert refusal(tight.http.post("/v1/datasets", content=content)) == (
        429,
        "too_many_stored_bytes",
    )
    tight.http.delete(f"/v1/datasets/{kept.pop()}")
    for dataset in (*kept, upload(tight.http, content)):
        tight.http.delete(f"/v1/datasets/{dataset}")


def test_the_queue_and_a_job_s_time_are_limited(tight):
    running = submit(tight.http, LONG)
    reached(tight.http, running, "running")
    queued = submit(tight.http, LONG)
    refused = tight.http.post("/v1/jobs", json=LONG)
    assert refusal(refused) == (429, "too_many_queued_jobs")
    assert refused.headers["retry-after"]
    tight.http.delete(queued)
    job = tight.http.get(running, headers=WAIT).json()
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "time_limit", 1)


@pytest.mark.parametrize(
    ("setting", "bad", "good", "code"),
    [
        ("maxmemory", 1, 0, "store_full"),
        ("maxmemory-policy", "allkeys-lru", "noeviction", "store_may_evict"),
    ],
)
def test_a_redis_that_cannot_keep_more_takes_no_more(tight, setting, bad, good, code):
    http, job = tight.http, fitted(tight.http, GROUPS)
    tight.redis().config_set(setting, bad)
    try:
        refused = [http.post("/v1/jobs", json=GROUPS), http.post("/v1/datasets", content=CSV)]
        for response in (*refused, http.get("/readyz")):
            assert refusal(response) == (503, code)
            assert response.headers["retry-after"]
        assert http.get(job).json()["status"] == "succeeded"
        assert http.get("/v1/jobs").json()["items"]
        assert http.post(f"{job}/cancel").is_success
        assert http.delete(job).status_code == 204
    finally:
        tight.redis().config_set(setting, good)
    http.delete(fitted(http, GROUPS))


def test_a_redis_that_hangs_gets_an_answer_and_the_service_recovers(tight):
    os.kill(tight.pid("redis"), signal.SIGSTOP)
    try:
        assert refusal(tight.http.post("/v1/jobs", json=GROUPS)) == (503, "store_unavailable")
        assert tight.http.get("/healthz").is_success
    finally:
        os.kill(tight.pid("redis"), signal.SIGCONT)
    wait_until(lambda: not tight.http.get("/v1/jobs?status=queued").json()["items"])
    fitted(tight.http, GROUPS)


def test_an_upload_s_helper_is_stopped_when_its_caller_leaves(tight):
    tight.http.delete(f"/v1/datasets/{upload(tight.http)}")
    helpers = tight.children("api")
    for pid in helpers:
        os.kill(pid, signal.SIGSTOP)  # As if the file took for ever to read.
    with pytest.raises(httpx.ReadTimeout):
        tight.http.post("/v1/datasets", content=CSV, timeout=httpx.Timeout(60, read=1))
    wait_until(lambda: len(tight.children("api")) < len(helpers))
    for pid in tight.children("api"):
        os.kill(pid, signal.SIGCONT)


def test_a_dead_helper_is_replaced(tight):
    upload(tight.http)
    tight.kill(*tight.children("api"))
    wait_until(lambda: not tight.children("api"))
    assert tight.http.post("/v1/datasets", content=CSV).status_code == 201

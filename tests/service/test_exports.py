"""Large output: it follows what was asked for, and holds nobody else up."""

import io
from contextlib import ExitStack

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from benchmarks.server import wait_until
from tests.service.calls import CURVES, GROUPS, UPPER, X, Y, fitted, refusal, upload

from unbraid_service.rows import MAX_PAGE_TEXT

QUANTILES = {"quantiles": np.linspace(0.04, 0.96, 20).round(2).tolist()}


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def job(keyed_server):
    return fitted(keyed_server.http, CURVES)


@pytest.fixture(scope="module")
def large(keyed_server):
    """Predictions for it are some 400 MB of CSV."""
    return upload(keyed_server.http, parquet(x=np.tile(X, 1500), y=np.tile(Y, 1500)))


def test_exports_go_at_the_caller_s_pace_block_nobody_and_stop_with_the_caller(
    keyed_server, job, large
):
    http, body = keyed_server.http, {"dataset": large, **QUANTILES}
    run = keyed_server.data_dir / "run"
    with ExitStack() as unread, keyed_server.client(keyed_server.keys[1]) as other:
        for _ in range(2):
            assert unread.enter_context(
                http.stream("POST", f"{job}/predict.csv", json=body)
            ).is_success
        with pytest.raises(httpx.ReadTimeout):  # Past the key's share, it waits.
            http.post(f"{job}/predict.csv", json=body, timeout=0.5)
        assert [file for file in run.glob("unbraid-*/*") if file.is_file()] == []
        upload(http)
        theirs = f"{fitted(other, CURVES)}/predict.csv"
        assert other.post(theirs, json={"x": X * 30, **QUANTILES}).text.count("\n") == 9001
        helpers = len(keyed_server.children("api"))
    wait_until(lambda: len(keyed_server.children("api")) == helpers - 2)
    wait_until(lambda: not list(run.glob("unbraid-*")))


def test_an_export_that_fails_halfway_does_not_look_complete(keyed_server, job):
    http = keyed_server.http
    dataset = upload(http, parquet(x=np.tile(X, 1000)))
    with http.stream("POST", f"{job}/predict.csv", json={"dataset": dataset}) as response:
        keyed_server.kill(*keyed_server.children("api"))
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_a_fault_in_a_late_row_is_refused_before_the_export_begins(keyed_server, job):
    dataset = upload(keyed_server.http, parquet(x=np.append(np.tile(X, 1000), np.inf)))
    response = keyed_server.http.post(f"{job}/predict.csv", json={"dataset": dataset})
    assert (refusal(response)[0], response.json()["row"]) == (422, 300_001)


def test_a_page_loads_only_its_block(keyed_server, job, large):
    def sent():
        return keyed_server.redis().info("stats")["total_net_output_bytes"]

    before, http = sent(), keyed_server.http
    page = http.post(f"{job}/predict?offset=300007&limit=1", json={"dataset": large}).json()
    assert (page["columns"]["x"], page["total"], page["next_offset"]) == ([X[7]], 450_000, 300_008)
    assert sent() - before < 0.7 * http.get(f"/v1/datasets/{large}").json()["bytes"]


def test_a_page_counts_repeated_text_as_it_is_written_out(server):
    note = pa.DictionaryArray.from_arrays(np.zeros(3000, "int32"), ["n" * 60_000])
    dataset = upload(server.http, parquet(y=Y * 10, note=note))
    job = fitted(server.http, GROUPS | {"dataset": dataset, "y": "y"})
    response = server.http.get(f"{job}/rows?limit=3000")
    page = response.json()
    assert len(response.content) < 1.01 * MAX_PAGE_TEXT
    assert 0 < page["next_offset"] == len(page["columns"]["note"]) < 3000


def test_with_groups_a_page_agrees_with_the_whole(server):
    group = [f"{upper}{row % 20}" for row, upper in enumerate(UPPER)]
    job = fitted(server.http, CURVES | {"group": group})
    whole, page = (
        server.http.get(f"{job}/rows", params=query).json()["columns"]
        for query in ({}, {"offset": 100, "limit": 7})
    )
    assert page == {name: cells[100:107] for name, cells in whole.items()}

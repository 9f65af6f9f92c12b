"""Datasets in a folder, and in a real S3 server."""

import numpy as np
import pyarrow as pa
import pytest
from benchmarks import faults, fleet
from benchmarks.server import Server, free_port
from tests.service.calls import CSV, GROUPS, enqueue

from unbraid.jobs import storage
from unbraid.jobs.account import Once
from unbraid.jobs.columns import open_table
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import SetupError
from unbraid.tables import read_cells
from unbraid_worker.job import run_next_job

SMALL = read_cells(CSV.encode())


class Folder:
    def __init__(self, path):
        self.url, self.datasets = path.as_uri(), lambda: {each.name for each in path.iterdir()}


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    (folder := tmp_path / "data sets").mkdir()
    return Folder(folder) if request.param == "folder" else request.getfixturevalue("s3")


@pytest.mark.slow
def test_subsets_of_a_dataset_in_s3_outlive_a_kill_and_no_files_stay(s3, tmp_path):
    """It comes first, since the S3 server takes no large file in its first 15 s."""
    with Server(tmp_path, lease_seconds=2, drain_seconds=0, storage_url=s3.url) as server:
        outcome = fleet.run(server, s3, faults.kill, ["pool process"], subsets=12, rows=100)
        assert "secret" not in server.log_file.read_text()
    assert (outcome.correct, outcome.results_written, outcome.orphans) == (12, 12, 0)


def test_a_table_is_read_in_parts_takes_no_room_in_redis_and_is_deleted(
    account, place, monkeypatch
):
    mine, values = account(storage_url=place.url), np.arange(400_000.0)
    table = pa.table({"a": values, "b": -values, "c": values / 2}, metadata={"file": "{}"})
    dataset, store = mine.add_dataset(table, None, None), mine.store
    assert dataset.bytes > table.nbytes and place.datasets() == {dataset.id}
    assert sum(map(store.redis.memory_usage, store.redis.keys())) < 10_000

    source, spans, read = open_table(store, dataset.id), [], store.storage.read
    assert source.read("cab").equals(table.select([2, 0, 1]), check_metadata=True)
    monkeypatch.setattr(store.storage, "read", lambda *at: spans.extend(at[-1]) or read(*at))
    assert source.read("b", 1000, 399_000).equals(table.select([1])[1000:399_000])
    assert sum(stop - start for start, stop in spans) == pytest.approx(table.nbytes / 3, rel=0.01)

    store.delete_loose_files()
    assert place.datasets() == {dataset.id}
    mine.delete_dataset(dataset.id)
    store.delete_loose_files()
    assert (place.datasets(), store.redis.exists(key("loose"))) == (set(), 0)
    with pytest.raises(Refusal, match="was deleted"):
        source.read("a")


def test_no_files_stay_of_an_upload_that_is_repeated_killed_or_late(account, place, monkeypatch):
    mine, once = account(storage_url=place.url), Once("key", "content")
    store, write = mine.store, storage.Storage._write
    first = mine.add_dataset(SMALL, None, once)
    assert mine.add_dataset(SMALL, None, once).id == first.id

    def let_time_pass():
        store.redis.zadd(key("loose"), dict.fromkeys(store.redis.zrange(key("loose"), 0, -1), 0))
        store.delete_loose_files()

    def killed(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    def late_with(last):
        return lambda *at: (at[2] == last and let_time_pass(), write(*at))

    for fault, error in (
        (killed, KeyboardInterrupt),
        (late_with(0), Refusal),
        (late_with("index"), Refusal),
    ):
        monkeypatch.setattr(storage.Storage, "_write", fault)
        with pytest.raises(error):
            mine.add_dataset(SMALL, None, None)
        assert place.datasets() > {first.id}
        let_time_pass()
        assert place.datasets() == {first.id}
    store.redis.zadd(key("expiry", "dataset"), {first.id: 0})
    store.sweep()
    store.delete_loose_files()
    assert place.datasets() == set()


def test_earlier_datasets_still_open_and_a_process_without_the_storage_says_so(account, tmp_path):
    before, after = account(), account(storage_url=str(tmp_path))
    for adder, runner, code in ((before, after, None), (after, before, "storage_mismatch")):
        body = GROUPS | {"dataset": adder.add_dataset(SMALL, None, None).id, "y": "height"}
        job_id = enqueue(adder, body, SMALL)
        run_next_job(runner.store, "a")
        job = adder.job(job_id)
        assert (job.status == "succeeded", job.error and job.error.code) == (not code, code)


def test_a_job_waits_for_a_storage_that_is_out_of_order(account, tmp_path, monkeypatch):
    mine = account(storage_url=str(tmp_path))
    dataset = mine.add_dataset(SMALL, None, None).id
    job_id = enqueue(mine, GROUPS | {"dataset": dataset, "y": "height"}, SMALL)
    index = tmp_path / dataset / "index"
    kept = index.rename(tmp_path / "kept")
    index.symlink_to(index)
    monkeypatch.setattr(storage, "log", lambda *_, **__: kept.replace(index))
    run_next_job(mine.store, "a")
    assert (mine.job(job_id).status, kept.exists()) == ("succeeded", False)


def test_each_fault_of_the_storage_is_named(account, s3, tmp_path):
    for url in (str(tmp_path / "not mounted"), s3.url.replace("@data", "@missing")):
        with pytest.raises(SetupError, match="does not exist"):
            account(storage_url=url).store.check_storage_at_start()
    closed = f"{s3.url.rpartition(':')[0]}:{free_port()}"
    for url, words in ((s3.url.replace("secret", "guess"), "ACCESS_DENIED"), (closed, "NETWORK")):
        with pytest.raises(Refusal, match=words) as raised:
            account(storage_url=url).add_dataset(SMALL, None, None)
        assert raised.value.problem.code == "storage_unavailable"

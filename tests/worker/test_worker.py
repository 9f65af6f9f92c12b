import subprocess
import sys

from benchmarks.server import UNBRAID, environment, wait_until
from tests.service.calls import CURVES, GROUPS, enqueue

from unbraid import from_json
from unbraid.jobs.connection import key
from unbraid_worker.job import run_next_job


def test_a_worker_needs_only_the_redis_url_with_any_of_its_options(account, redis_url, tmp_path):
    mine = account()
    canceled, job_id = enqueue(mine), enqueue(mine, CURVES)
    mine.cancel(canceled)
    only_url = environment(redis_url=f"{redis_url.removesuffix('/1')}?db=1&client_name=worker")
    worker = subprocess.Popen(
        [*UNBRAID, "worker"], env=only_url, cwd=tmp_path, stderr=subprocess.PIPE
    )
    try:
        wait_until(lambda: mine.job(job_id).finished_at and mine.store.census().workers == 1)
    finally:
        worker.terminate()
        log = worker.communicate(timeout=60)[1]
    assert from_json(mine.job(job_id).result).n_components == 2
    assert mine.job(canceled).attempts == 0
    assert (worker.returncode, mine.store.census().workers) == (0, 0)
    assert b"redis-secret" not in log


def test_a_fit_that_raises_fails_its_job_without_a_retry(account):
    mine = account()
    refused, broken = enqueue(mine, GROUPS | {"y": [1] * 50}), enqueue(mine)
    mine.store.redis.hset(key("columns", broken), "0:0", "not Arrow")
    for job_id, code in ((refused, "constant_column"), (broken, "internal_error")):
        run_next_job(mine.store, "a")
        assert (mine.job(job_id).status, mine.job(job_id).error.code) == ("failed", code)


def test_a_fit_that_never_reports_is_ended_with_its_process():
    deaf = """
import threading, types
from unbraid_worker import lease
lease._STOP_SECONDS = 0.1
with lease.Lease(types.SimpleNamespace(renew=lambda *_: False)):
    print("fitting", flush=True)
    threading.Event().wait()
"""
    ended = subprocess.run([sys.executable, "-c", deaf], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"fitting\n", b"")

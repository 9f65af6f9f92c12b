import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks import faults, full
from benchmarks.server import UNBRAID, Server, SmallDiskServer, environment, wait_until
from tests.service.calls import GROUPS, LONG, WAIT, fitted, reached, refusal, submit

from unbraid.jobs.settings import SetupError
from unbraid.serve.child import Child
from unbraid.serve.private_redis import find_redis

needs_small_disk = pytest.mark.skipif(not SmallDiskServer.is_possible(), reason="needs unshare")


def refused(*arguments, **settings):
    command = [*UNBRAID, *map(str, arguments)]
    ended = subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode != 0
    assert "Traceback" not in ended.stderr
    return " ".join(ended.stderr.split())


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_no_job_is_lost_to_a_kill_of_any_part(tmp_path):
    with Server(tmp_path, workers=1, lease_seconds=2) as server:
        outcome = faults.run(server, kills_of_each=1, rows=300)
    assert outcome.correct == outcome.results_written == outcome.jobs == 25


@pytest.mark.slow
def test_a_full_redis_refuses_new_work_and_loses_none(tmp_path):
    outcome = full.redis(tmp_path, rows=300, oldest_redis=True)
    assert outcome == full.Outcome(6, 6, "store_full", [200, 204], redis_restarts=0)


@needs_small_disk
@pytest.mark.slow
def test_a_full_disk_refuses_new_work_loses_none_and_is_freed_by_deleting(tmp_path):
    outcome = full.disk(tmp_path, rows=300, oldest_redis=True)
    assert outcome == full.Outcome(6, 6, "disk_full", [200, 204], outcome.redis_restarts)
    assert outcome.redis_restarts <= 1


@needs_small_disk
@pytest.mark.slow
def test_a_disk_with_no_room_left_at_all_is_named_and_waited_for(tmp_path):
    with SmallDiskServer(tmp_path, 32 << 20, workers=1, drain_seconds=0) as server:
        job, filler = fitted(server.http, GROUPS), server.data_dir / "filler"
        full.fill(filler)
        wait_until(lambda: not (server.data_dir / "run" / "reserve").exists())
        full.fill(filler)
        server.kill("redis")
        assert refusal(server.http.get(job)) == (503, "disk_full")
        filler.unlink()
        wait_until(server.is_ready)
        assert server.http.get(job).json()["status"] == "succeeded"


def test_redis_may_take_only_part_of_the_memory(server):
    memory = server.redis().info("memory")
    assert 0 < memory["maxmemory"] <= memory["total_system_memory"] / 2


def test_stopping_drains_answers_those_who_wait_and_leaves_nothing_running(tmp_path):
    deep = tmp_path / ("too-deep-for-a-socket-" * 5)
    deep.mkdir()
    with Server(deep, workers=1, drain_seconds=0.5) as server, ThreadPoolExecutor() as pool:
        job = submit(server.http, LONG)
        waiting = pool.submit(server.http.get, job, headers=WAIT)
        reached(server.http, job, "running")
        pids = [*map(server.pid, ("api", "worker", "redis"))]
        pids += server.children("api") + server.children("worker")
        server.process.send_signal(signal.SIGINT)
        assert waiting.result().json()["status"] == "queued"
        assert server.process.wait(60) == 0
        wait_until(lambda: not any(map(is_running, pids)))
    assert deep.joinpath("data").stat().st_mode & 0o077 == 0


def test_a_folder_or_a_port_in_use_is_refused(server, tmp_path):
    assert "in use by another" in refused("serve", "--port", 0, "--data-dir", server.data_dir)
    assert "--port" in refused("serve", "--port", server.port, "--data-dir", tmp_path)
    assert server.is_ready()


def test_any_address_but_loopback_needs_keys(tmp_path):
    assert "UNBRAID_API_KEYS" in refused("serve", "--host", "0.0.0.0", "--data-dir", tmp_path)
    assert "UNBRAID_API_KEYS" in refused(
        "api", "--host", "0.0.0.0", redis_url=f"unix://{tmp_path}/none", api_keys=","
    )


def test_leftovers_are_ended_but_a_stale_pid_is_left_alone(tmp_path):
    leftover, bystander = (Child(name, ["sleep", "60"], tmp_path, environment()) for name in "ab")
    leftover.start()
    bystander.start()
    (tmp_path / "stale.pid").write_text((tmp_path / "b.pid").read_text())
    for name in ("stale", "a"):
        Child(name, [], tmp_path, {}).end_leftovers()
    wait_until(lambda: not leftover.alive)
    assert bystander.alive
    bystander.kill()


def test_without_redis_the_install_command_is_given(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(SetupError, match="install redis-server"):
        find_redis()

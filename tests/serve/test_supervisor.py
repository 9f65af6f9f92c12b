import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks import faults
from benchmarks.server import UNBRAID, Server, environment, wait_until
from tests.service.calls import LONG, WAIT, reached, submit

from unbraid.jobs.settings import SetupError
from unbraid.serve.child import Child
from unbraid.serve.private_redis import find_redis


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


def test_any_address_but_loopback_needs_keys(tmp_path, redis_url):
    assert "UNBRAID_API_KEYS" in refused("serve", "--host", "0.0.0.0", "--data-dir", tmp_path)
    assert "UNBRAID_API_KEYS" in refused(
        "api", "--host", "0.0.0.0", redis_url=redis_url, api_keys=","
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

"""Start the three parts in order, keep them alive, and stop them in order."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote

from redis import Redis, RedisError

from unbraid.jobs.logs import configure_logs
from unbraid.jobs.settings import Settings, SetupError
from unbraid.serve.address import listen
from unbraid.serve.child import Child, try_lock
from unbraid.serve.private_redis import PrivateRedis, find_redis, redis_command

_TICK_SECONDS = 0.05
_LONGEST_SOCKET_PATH = 100
_STOP_SECONDS = 10


def serve(host: str, port: int, data_dir: Path, workers: int | None) -> None:
    """Run until SIGINT or SIGTERM. Raises `SetupError` if the service cannot start."""
    program, data_dir = find_redis(), data_dir.resolve()
    with _locked(data_dir) as run, _socket_path(run) as path:
        redis_url = f"unix://{quote(str(path))}"
        settings = Settings.load(redis_url=redis_url, workers=workers)
        configure_logs(settings.log_level)
        environment = os.environ | {
            "UNBRAID_REDIS_URL": redis_url,
            "UNBRAID_REDIS_SENTINELS": "",
            "UNBRAID_REDIS_FOLDER": str(data_dir),
            "UNBRAID_WORKERS": str(settings.workers),
            "TMPDIR": str(run),
        }
        unbraid = [sys.executable, "-P", "-m", "unbraid"]
        command = redis_command(program, data_dir, path, settings.redis_memory_bytes)
        redis = PrivateRedis(command, run, environment)
        worker = Child("worker", [*unbraid, "worker"], run, environment)
        api = Child("api", [*unbraid, "api"], run, environment)
        for child in (api, worker, redis):
            child.end_leftovers()
        if not redis.has_disk():
            raise SetupError(f"The disk that holds {data_dir} is full. Free some of it.")
        with listen(host, port, settings) as probe:
            address = probe.getsockname()[:2]
        api.command += ["--host", host, "--port", str(address[1])]
        Supervisor(settings, redis, worker, api).run(address, data_dir)


class Supervisor:
    def __init__(self, settings: Settings, redis: Child, worker: Child, api: Child) -> None:
        self._settings, self._redis, self._worker, self._api = settings, redis, worker, api
        self._stop_requests = 0

    def run(self, address: tuple[str, int], data_dir: Path) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._request_stop)
        everything = (self._redis, self._worker, self._api)
        try:
            self._start_redis(data_dir)
            self._worker.start()
            self._api.start()
            if self._watch(everything, lambda: _is_ready(*address)):
                url, redis_url = _url(*address), self._settings.redis_url.get_secret_value()
                _say(f"unbraid is ready at {url}\n  data:  {data_dir}\n  Redis: {redis_url}")
            self._watch(everything, lambda: False)
        finally:
            self._stop()

    def _start_redis(self, data_dir: Path) -> None:
        self._redis.start()
        url = self._settings.redis_url.get_secret_value()
        self._watch((), lambda: not self._redis.alive or _answers(url))
        if not self._redis.alive:
            raise SetupError(f"Redis stopped as it started. {data_dir / 'redis.log'} says why.")

    def _stop(self) -> None:
        """The worker drains first, while the API still answers those who wait for its jobs."""
        self._stop_requests = min(self._stop_requests, 1)
        if self._worker.alive:
            _say("Stopping. Running jobs get a moment to finish; Ctrl-C again skips that.")
        self._stop_child(self._worker, self._settings.drain_seconds + _STOP_SECONDS)
        self._stop_child(self._api, _STOP_SECONDS)
        self._stop_child(self._redis, _STOP_SECONDS)

    def _stop_child(self, child: Child, seconds: float) -> None:
        child.terminate()
        deadline = time.monotonic() + seconds
        self._watch((), lambda: not child.alive or time.monotonic() > deadline, ignore=1)
        child.kill()

    def _watch(
        self, children: tuple[Child, ...], done: Callable[[], bool], ignore: int = 0
    ) -> bool:
        """Keep `children` alive until `done`. False if more than `ignore` signals came first."""
        while self._stop_requests <= ignore:
            if done():
                return True
            for child in children:
                child.keep_alive()
            time.sleep(_TICK_SECONDS)
        return False

    def _request_stop(self, number: int, _: object) -> None:
        """Only Ctrl-C counts twice: wrappers often pass one SIGTERM on by two routes."""
        if number == signal.SIGINT or not self._stop_requests:
            self._stop_requests += 1


@contextmanager
def _locked(data_dir: Path) -> Iterator[Path]:
    """The folder for sockets, pid files and uploads, which only this process may use."""
    run = data_dir / "run"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.umask(0o077)
        run.mkdir(exist_ok=True)
        lock = (run / "lock").open("w")
    except OSError as error:
        message = f"Cannot use {data_dir}: {error.strerror}."
        raise SetupError(f"{message} Give another --data-dir.") from None
    with lock:
        if not try_lock(lock):
            message = f"{data_dir} is in use by another `unbraid serve`."
            raise SetupError(f"{message} Stop that one, or give another --data-dir.")
        yield run


@contextmanager
def _socket_path(run: Path) -> Iterator[Path]:
    """A Unix socket's path has a short limit, so a deep folder is reached through a link."""
    if len(bytes(run / "redis.sock")) <= _LONGEST_SOCKET_PATH:
        yield run / "redis.sock"
        return
    with tempfile.TemporaryDirectory(prefix="unbraid-", dir="/tmp") as short:
        (link := Path(short, "run")).symlink_to(run)
        yield link / "redis.sock"


def _answers(redis_url: str) -> bool:
    try:
        with Redis.from_url(redis_url, socket_timeout=1, protocol=2) as redis:
            return bool(redis.ping())
    except RedisError:
        return False


def _is_ready(host: str, port: int) -> bool:
    connection = HTTPConnection(_reachable(host), port, timeout=2)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def _reachable(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def _url(host: str, port: int) -> str:
    host = _reachable(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _say(message: str) -> None:
    with suppress(OSError):  # The terminal may have closed.
        print(message, flush=True)

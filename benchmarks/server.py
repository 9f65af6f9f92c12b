"""A real `unbraid serve` on loopback, for the benchmarks and the tests."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
from redis import Redis

TOOLS = Path(__file__).parents[1] / ".tools" / "redis" / "bin"  # Where the scripts install Redis.
UNBRAID = (sys.executable, "-m", "unbraid")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**settings):
    """This process's environment, with `settings` as its only UNBRAID_ variables."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("UNBRAID_")}
    own = {f"UNBRAID_{name.upper()}": str(value) for name, value in settings.items()}
    return kept | own | {"PATH": f"{os.environ['PATH']}{os.pathsep}{TOOLS}"}


def wait_until(condition, seconds=60):
    """The first true value of `condition()`. A server that is down counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.02)
    raise TimeoutError(f"Still false after {seconds} s.")


class Server:
    """Use it as a context manager. `settings` are those of docs/operations.md, in lower case."""

    def __init__(self, folder, workers=2, keys=(), **settings):
        self.data_dir, self.log_file = Path(folder, "data"), Path(folder, "log")
        self.keys, self.port = tuple(keys), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = environment(api_keys=",".join(keys), **settings)
        options = ["--port", self.port, "--data-dir", self.data_dir, "--workers", workers]
        self.command = [*UNBRAID, "serve", *map(str, options)]
        self.http = self.client(keys[0] if keys else None)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    @property
    def redis_url(self):
        return wait_until(lambda: re.findall(r"Redis: (\S+)", self.log_file.read_text()))[-1]

    def redis(self):
        return Redis.from_url(self.redis_url, protocol=2)

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_ready())
        except BaseException:
            self.process.kill()
            raise
        if self.process.poll() is not None:
            raise RuntimeError(f"unbraid serve did not start:\n{self.log_file.read_text()}")

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(90)

    def is_ready(self):
        return self.http.get("/readyz").is_success

    def events(self):
        """The log so far."""
        lines = self.log_file.read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]

    def pid(self, part):
        """Of "serve", "api", "worker" or "redis"."""
        if part == "serve":
            return self.process.pid
        return int(wait_until((self.data_dir / "run" / f"{part}.pid").read_text))

    def children(self, part):
        """The worker's pool processes, or the API's helpers."""
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        parent = str(self.pid(part))
        return [int(pid) for pid, ppid in map(str.split, listing.splitlines()) if ppid == parent]

    def kill(self, *parts):
        """kill -9 these parts at once. A part may also be a pid."""
        for pid in [part if isinstance(part, int) else self.pid(part) for part in parts]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if "serve" in parts:
            self.process.wait()

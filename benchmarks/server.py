"""Real servers on loopback, for the benchmarks and the tests."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
from redis import Redis, RedisError

TOOLS = Path(__file__).parents[1] / ".tools"  # Where the scripts install Redis.
UNBRAID = (sys.executable, "-m", "unbraid")

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Or S3's client would look beyond this machine.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(oldest_redis=False, **settings):
    """This process's environment, with `settings` as its only UNBRAID_ variables."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("UNBRAID_")}
    own = {f"UNBRAID_{name.upper()}": str(value) for name, value in settings.items()}
    folders = [os.environ["PATH"], TOOLS / "redis/bin"]
    if oldest_redis:
        folders.insert(0, TOOLS / "redis-oldest/bin")
    return kept | own | {"PATH": os.pathsep.join(map(str, folders))}


def events(log_file):
    """The log so far."""
    lines = log_file.read_text().splitlines()
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]


def wait_until(condition, seconds=60):
    """The first true value of `condition()`. A server that is down counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, RedisError):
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
        """Press Ctrl-C until it has ended, which skips the draining."""
        self.http.close()
        wait_until(
            lambda: self.process.send_signal(signal.SIGINT) or self.process.poll() is not None
        )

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

    def is_ready(self):
        return self.http.get("/readyz").is_success

    def events(self):
        return events(self.log_file)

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


class SmallDiskServer(Server):
    """Its data folder is on a file system of its own, of `size` bytes. It needs Linux's unshare."""

    def __init__(self, folder, size, **options):
        super().__init__(folder, **options)
        self.data_dir.mkdir()
        mount = f'mount -t tmpfs -o size={size} small "$0" && exec "$@"'
        self.command = ["unshare", "-rm", "sh", "-c", mount, self.data_dir, *self.command]

    @staticmethod
    def is_possible():
        return shutil.which("unshare") and not subprocess.call(["unshare", "-rm", "true"])

    def start(self):
        super().start()
        self.data_dir = Path(f"/proc/{self.process.pid}/root{self.data_dir}")  # As it sees it.


class Process(subprocess.Popen):
    """As a context manager, it is killed at the end with all that it has started."""

    def __init__(self, command, log_file, **options):
        self.log_file = log_file
        with log_file.open("a") as log:
            super().__init__(command, stdout=log, stderr=log, start_new_session=True, **options)

    def __exit__(self, *_):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class RedisServer(Process):
    """A bare Redis. `lines` are those of its configuration file."""

    def __init__(self, folder, *lines, oldest=False, sentinel=False):
        self.port, path = free_port(), environment(oldest)["PATH"]
        self.url, home = f"redis://127.0.0.1:{self.port}", Path(folder, f"redis-{self.port}")
        home.mkdir()
        (home / "conf").write_text("\n".join(["bind 127.0.0.1", f"port {self.port}", *lines]))
        program = shutil.which("redis-server", path=path) or shutil.which(
            "valkey-server", path=path
        )
        mode = ["--sentinel"] if sentinel else ["--save", ""]
        super().__init__([program, home / "conf", *mode], home / "log", cwd=home)
        self.client = Redis.from_url(self.url, protocol=2, socket_timeout=5)
        wait_until(lambda: re.search("Ready to accept|Sentinel ID", self.log_file.read_text()))


class Api(Process):
    """`unbraid api` alone. Its temporary files go into `folder`."""

    def __init__(self, folder, **settings):
        self.port, variables = free_port(), environment(**settings) | {"TMPDIR": str(folder)}
        command = [*UNBRAID, "api", "--port", str(self.port)]
        super().__init__(command, Path(folder, "log"), env=variables)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        wait_until(lambda: self.poll() is not None or self.http.get("/healthz").is_success)


class Worker(Process):
    """`unbraid worker` alone."""

    def __init__(self, folder, **settings):
        variables = environment(**{"workers": 1, **settings})
        super().__init__([*UNBRAID, "worker"], Path(folder, "log"), env=variables)

"""The Redis of `unbraid serve`: durable, and reachable only by a socket in a private folder."""

import logging
import math
import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from unbraid.jobs.disk import Disk
from unbraid.jobs.logs import log
from unbraid.jobs.settings import SetupError
from unbraid.serve.child import Child

_SETTINGS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",  # On disk before it is acknowledged.
    "auto-aof-rewrite-min-size": "256mb",
    "rdbcompression": "no",  # Floats hardly shrink.
    "save": "",
    "maxmemory-policy": "noeviction",
    "logfile": "redis.log",
}
_LARGEST_RESERVE = 32 << 20
_FILLING_SECONDS = (
    1  # A program that fills the disk gets this long to fail, or it takes the reserve.
)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_INSTALLERS = {
    "micromamba": "micromamba install -c conda-forge redis-server",
    "conda": "conda install -c conda-forge redis-server",
    "brew": "brew install redis",
    "dnf": "sudo dnf install valkey",
}


def find_redis() -> str:
    """The server's program: on PATH, or beside this Python, as in a conda environment."""
    for folder in (None, Path(sys.executable).parent):
        for name in ("redis-server", "valkey-server"):
            if program := shutil.which(name, path=folder):
                return program
    known = (command for tool, command in _INSTALLERS.items() if shutil.which(tool))
    command = next(known, "sudo apt-get install redis-server")
    raise SetupError(f"No redis-server or valkey-server is on PATH. Install one:\n  {command}")


def redis_command(program: str, folder: Path, socket: Path, memory: int | None) -> list[str]:
    """By default Redis may take half the memory, which leaves the rest to the fits."""
    most = str(memory or _memory_bytes() // 2)
    settings = {"dir": str(folder), "unixsocket": str(socket), "maxmemory": most, **_SETTINGS}
    return [program, *(part for name, value in settings.items() for part in (f"--{name}", value))]


class PrivateRedis(Child):
    """Redis stops when it cannot write, so a file holds room for it against other programs."""

    def __init__(self, command: list[str], run: Path, environment: Mapping[str, str]) -> None:
        super().__init__("redis", command, run, environment)
        self._run, self._reserve, self._was_exhausted = run, run / "reserve", False
        self._had_room_at = -math.inf

    def start(self) -> None:
        self.end_leftovers()
        for unfinished_rewrite in self._run.parent.glob("temp-*.aof"):
            unfinished_rewrite.unlink()
        super().start()

    def keep_alive(self) -> None:
        if self.has_disk():
            super().keep_alive()

    def has_disk(self) -> bool:
        """Give the reserve up or take it back, as the disk fills and empties."""
        disk = Disk.of(self._run)
        size = min(disk.margin // 2, _LARGEST_RESERVE)
        if disk.free >= size // 2:
            self._had_room_at = time.monotonic()
        if time.monotonic() > self._had_room_at + _FILLING_SECONDS and self._reserve.exists():
            self._reserve.unlink()
            log("the disk is full; Redis runs on its reserve", logging.WARNING, free=disk.free)
        elif disk.free > disk.margin + size and not self._reserve.exists():
            with suppress(OSError):
                self._reserve.write_bytes(os.urandom(size))  # Zeros may be stored in no space.
        is_exhausted = Disk.of(self._run).is_exhausted
        if is_exhausted and not self._was_exhausted:
            log("the disk is full; Redis is not started while it is", logging.ERROR)
        self._was_exhausted = is_exhausted
        return not is_exhausted


def _memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)

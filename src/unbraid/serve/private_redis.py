"""The Redis of `unbraid serve`: durable, and reachable only by a socket in a private folder."""

import shutil
import sys
from pathlib import Path

from unbraid.jobs.settings import SetupError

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


def redis_command(program: str, folder: Path, socket: Path) -> list[str]:
    settings = {"dir": str(folder), "unixsocket": str(socket), **_SETTINGS}
    return [program, *(part for name, value in settings.items() for part in (f"--{name}", value))]

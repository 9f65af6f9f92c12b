"""A supervised process, with whatever it starts, as one process group."""

import ctypes
import fcntl
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from unbraid.jobs.logs import log

_PR_SET_PDEATHSIG = 1
_STEADY_SECONDS = 3  # A child that dies sooner than this after its start waits before the next.
_LONGEST_PAUSE = 4.0


def try_lock(file: IO[str]) -> bool:
    """Take a lock that lasts until every process that shares `file` has ended."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Child:
    """The child inherits a lock on its pid file: while that is held, the pid in it is its own."""

    def __init__(
        self, name: str, command: list[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        self.name, self.command, self._environment = name, command, environment
        self._pid_file = folder / f"{name}.pid"
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._pause = 0.0

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def end_leftovers(self) -> None:
        """Kill what an earlier start left running, even under a supervisor that was killed."""
        with self._pid_file.open("a+") as file:
            file.seek(0)
            if not try_lock(file) and (pid := file.read()):
                _kill_group(int(pid))
                fcntl.flock(file, fcntl.LOCK_EX)

    def start(self) -> None:
        self.end_leftovers()
        with self._pid_file.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                self.command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[file.fileno()],
                start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops in order.
                preexec_fn=_die_with_parent,
            )
            file.write(str(self._process.pid))
        self._started = time.monotonic()

    def keep_alive(self) -> None:
        """Start it again if it has died, after a growing pause if it keeps dying."""
        age = time.monotonic() - self._started
        if self._process is None or self.alive or age < self._pause:
            return
        log("restarting", logging.WARNING, child=self.name, exit_code=self._process.returncode)
        self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE) * (age < _STEADY_SECONDS)
        self.kill()
        self.start()

    def terminate(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def kill(self) -> None:
        if self._process is not None:
            _kill_group(self._process.pid)
            self._process.wait()


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
        os.killpg(leader, signal.SIGKILL)


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

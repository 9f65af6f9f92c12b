"""Keep a running job's lease, and stop the fit once the job is no longer this attempt's."""

import faulthandler
import os
import threading
from typing import Self

from unbraid.jobs.attempts import Attempt
from unbraid.jobs.outages import tolerated

_RENEW_SECONDS = 0.25
_STOP_SECONDS = 3  # For a fit to notice that it must stop.
_FROZEN_SECONDS = 120  # For a fit that lets no other thread run, whose lease has long lapsed.

_nowhere = os.open(os.devnull, os.O_WRONLY)


class Stopped(BaseException):
    """Ends a fit from inside its progress callback. No `except Exception` can swallow it."""


class Lease:
    """While open, a thread renews the lease and stores the fit's progress."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._progress = ("loading", 0.0)
        self._lost = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    def report(self, stage: str, done: float) -> None:
        """The fit's `progress`."""
        if self._lost:
            raise Stopped
        self._progress = stage, min(max(self._progress[1], float(done)), 1.0)

    def _keep(self) -> None:
        while not self._lost:
            _exit_after(_FROZEN_SECONDS)
            if self._closed.wait(_RENEW_SECONDS):
                return
            with tolerated():  # The fit goes on through an outage.
                self._lost = not self._attempt.renew(*self._progress)
        _exit_after(_STOP_SECONDS)


def _exit_after(seconds: float) -> None:
    """End this process unless called again in time. It needs no GIL; Celery starts another."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere)

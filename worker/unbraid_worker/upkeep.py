"""What shows that a worker is alive: a pulse from its pool, and its main process's heartbeat."""

import os
import secrets
import socket
import threading
import time

from unbraid.jobs.logs import log
from unbraid.jobs.outages import persist, tolerated
from unbraid.jobs.store import SWEEP_SECONDS, Store, milliseconds

ALIVE_SECONDS = 6

_PULSE_SECONDS = 1.5
_NAME = "_UNBRAID_WORKER"  # Pool processes inherit it, whether forked or spawned.


def choose_name() -> str:
    os.environ[_NAME] = f"{secrets.token_hex(4)}@{socket.gethostname()}"
    return os.environ[_NAME]


def start_pulse(store: Store) -> None:
    """In a pool process, for as long as it lives."""

    def beat() -> None:
        while True:
            with tolerated():
                store.apply("pulse", worker=os.environ[_NAME], alive_ms=milliseconds(ALIVE_SECONDS))
            time.sleep(_PULSE_SECONDS)

    threading.Thread(target=beat, daemon=True).start()


def keep_up(store: Store, name: str, stopping: threading.Event) -> None:
    """In the main process: the heartbeat and the sweep, and then draining."""
    while not stopping.is_set():
        with tolerated():
            store.sweep()
            store.apply("heartbeat", worker=name)
        stopping.wait(SWEEP_SECONDS)
    log("worker draining", worker=name)
    grace_ms = milliseconds(store.settings.drain_seconds)
    with tolerated():
        persist(lambda: store.apply("drain", worker=name, grace_ms=grace_ms))

"""A worker's main process: Celery's pool, a heartbeat, the sweep, and draining."""

import gc
import secrets
import socket
import threading
from contextlib import suppress

from celery import signals
from redis import RedisError

from unbraid.jobs.logs import configure_logs, log
from unbraid.jobs.store import SWEEP_SECONDS, Store, milliseconds
from unbraid_worker.app import app, settings
from unbraid_worker.job import warm_up

_ALIVE_SECONDS = 5


def run() -> None:
    configure_logs(settings.log_level)
    store = Store(settings, patience=_ALIVE_SECONDS)
    store.check_at_start()
    name = f"{secrets.token_hex(4)}@{socket.gethostname()}"
    stopping = threading.Event()
    upkeep = threading.Thread(target=_keep_up, args=(store, name, stopping), daemon=True)

    def on_ready(**_: object) -> None:
        log("worker ready", worker=name, workers=settings.workers)
        upkeep.start()

    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    warm_up()
    gc.freeze()  # Forked processes then share what has been loaded.
    worker = app.Worker(
        hostname=name,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)


def _keep_up(store: Store, name: str, stopping: threading.Event) -> None:
    while not stopping.is_set():
        with suppress(RedisError):  # Celery logs the outage.
            store.apply("heartbeat", worker=name, alive_ms=milliseconds(_ALIVE_SECONDS))
            store.sweep()
        stopping.wait(SWEEP_SECONDS)
    log("worker draining", worker=name)
    store.persist(
        lambda: store.apply("drain", worker=name, grace_ms=milliseconds(settings.drain_seconds))
    )

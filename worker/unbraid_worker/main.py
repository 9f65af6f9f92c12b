"""A worker's main process: Celery's pool, a heartbeat, the sweep, and draining."""

import gc
import threading

from celery import signals

from unbraid.jobs.logs import configure_logs, log
from unbraid.jobs.store import Store
from unbraid_worker.app import app, settings
from unbraid_worker.job import warm_up
from unbraid_worker.upkeep import ALIVE_SECONDS, choose_name, keep_up


def run() -> None:
    configure_logs(settings.log_level)
    store = Store(settings, patience=ALIVE_SECONDS)
    store.check_at_start()
    name = choose_name()
    stopping = threading.Event()
    upkeep = threading.Thread(target=keep_up, args=(store, name, stopping), daemon=True)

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

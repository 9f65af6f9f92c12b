"""The Celery app and its one task."""

import sys
from functools import partial
from typing import Any

from celery import Celery, Task, signals

from unbraid.jobs import broker
from unbraid.jobs.logs import configure_logs
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import process_store
from unbraid_worker.job import run_next_job
from unbraid_worker.upkeep import ALIVE_SECONDS, start_pulse

settings = Settings.load()


class _App(Celery):  # type: ignore[misc]
    def connection_for_read(self, *arguments: Any, **options: Any) -> Any:
        """Try to reconnect every second. Celery's pauses grow to 30 s, and have no setting."""
        connection = super().connection_for_read(*arguments, **options)
        pauses = {"interval_start": 1, "interval_step": 1, "interval_max": 1}
        connection.ensure_connection = partial(connection.ensure_connection, **pauses)
        return connection


app = _App("unbraid")
broker.configure(app, settings, patience=ALIVE_SECONDS)
app.conf.update(
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    # Leases recover jobs, so Celery's own redelivery, results and chatter are all off.
    task_acks_late=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Only if acked late: so never.
    worker_enable_remote_control=False,
    accept_content=["json"],
    imports=[__name__],
    worker_concurrency=settings.workers + 1,  # See `claim` in the store's script.
    worker_prefetch_multiplier=1,
    worker_disable_prefetch=True,  # A busy worker leaves the message to an idle one.
    worker_max_memory_per_child=1 << 20,  # In KiB: a process that held a huge fit is replaced.
    worker_proc_alive_timeout=60,
    worker_pool_start_method="spawn" if sys.platform == "darwin" else "fork",
)


def _run_next_job(task: Task) -> None:
    run_next_job(process_store(settings), task.request.hostname)


def _start_pulse(**_: Any) -> None:
    start_pulse(process_store(settings))


def _set_up_logs(**_: Any) -> None:
    configure_logs(settings.log_level)


app.task(name=broker.TASK, bind=True)(_run_next_job)
signals.setup_logging.connect(_set_up_logs)
signals.worker_process_init.connect(_start_pulse)

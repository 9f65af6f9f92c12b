"""The Celery app and its one task."""

import ssl
import sys
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from celery import Celery, Task, signals

from unbraid.jobs.logs import configure_logs
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import key, process_store
from unbraid_worker.job import run_next_job

settings = Settings.load()


class _App(Celery):  # type: ignore[misc]
    def connection_for_read(self, *arguments: Any, **options: Any) -> Any:
        """Try to reconnect every second. Celery's pauses grow to 30 s, and have no setting."""
        connection = super().connection_for_read(*arguments, **options)
        pauses = {"interval_start": 1, "interval_step": 1, "interval_max": 1}
        connection.ensure_connection = partial(connection.ensure_connection, **pauses)
        return connection


def broker_url(redis_url: str) -> str:
    """The same Redis, as Celery spells it."""
    if urlsplit(redis_url).scheme != "unix":
        return redis_url
    return redis_url.replace("unix://", "redis+socket://", 1).replace("db=", "virtual_host=")


_url = settings.redis_url.get_secret_value()
app = _App("unbraid")
app.conf.update(
    broker_url=broker_url(_url),
    broker_use_ssl=_url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    # Leases recover jobs, so Celery's own redelivery, results and chatter are all off.
    broker_transport_options={"ack_emulation": False, "socket_keepalive": True},
    task_acks_late=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Only if acked late: so never.
    task_ignore_result=True,
    worker_enable_remote_control=False,
    accept_content=["json"],
    task_default_queue=key("celery"),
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


def _set_up_logs(**_: Any) -> None:
    configure_logs(settings.log_level)


app.task(name="unbraid.run_next_job", bind=True)(_run_next_job)
signals.setup_logging.connect(_set_up_logs)

"""Celery's broker. A message carries nothing: it wakes a worker process, which claims a job.

So losing or repeating one does no harm, and the sweep replaces one that is missing.
"""

import json
from functools import cached_property
from typing import Any

from celery import Celery
from kombu import Producer, Queue
from kombu.exceptions import OperationalError
from kombu.transport import redis
from redis import ConnectionPool

from unbraid.jobs.connection import connection_pool, key
from unbraid.jobs.outages import tolerated
from unbraid.jobs.settings import Settings

TASK = "unbraid.run_next_job"

_PUSH = """#!lua flags=allow-oom
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('LPUSH', KEYS[1], ARGV[1]) end"""


class Channel(redis.Channel):  # type: ignore[misc]
    """Celery's Redis channel, on the store's kind of connection and with the store's URL."""

    def _get_pool(self, asynchronous: bool = False) -> ConnectionPool:
        pool = connection_pool(*self.connection.client.transport_options["store"])
        self.connection_class = pool.connection_class
        pool.connection_class = self._connparams(asynchronous)["connection_class"]
        return pool

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        """One waiting message is enough. A full Redis takes it too, so accepted jobs still run."""
        with self.conn_or_acquire() as client:
            client.eval(_PUSH, 1, queue, json.dumps(message))


class Transport(redis.Transport):  # type: ignore[misc]
    Channel = Channel


def configure(app: Celery, settings: Settings, patience: float) -> None:
    app.conf.update(
        broker_url="redis://store",  # Only a name for the log.
        broker_transport=f"{__name__}:Transport",
        broker_transport_options={
            "store": (settings, patience),
            "ack_emulation": False,  # Leases recover jobs.
            "health_check_interval": 3,  # Leave a primary that has fallen silent.
        },
        task_queues=[Queue(key("celery"), no_declare=True)],
        task_default_queue=key("celery"),
        task_publish_retry=False,
        task_ignore_result=True,
    )


class Waker:
    """Sends the message. Threads may share it."""

    def __init__(self, settings: Settings, patience: float) -> None:
        self._app = Celery(set_as_current=False)
        configure(self._app, settings, patience)

    @cached_property
    def _producer(self) -> Producer:
        connection = self._app.connection_for_write().ensure_connection(max_retries=0)
        return Producer(connection, auto_declare=False)

    def wake_a_worker(self) -> None:
        with tolerated():
            try:
                self._app.send_task(TASK, producer=self._producer, ignore_result=True)
            except OperationalError as wrapped:
                raise wrapped.__cause__ or wrapped from None

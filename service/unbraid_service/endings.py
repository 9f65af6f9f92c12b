"""Waiting for jobs to end. One subscription to Redis wakes every request that waits."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import chain
from typing import Any

from anyio import to_thread
from redis import Redis

from unbraid.jobs.account import Account
from unbraid.jobs.connection import connection_pool, key
from unbraid.jobs.outages import tolerated
from unbraid.jobs.records import JobRecord
from unbraid.jobs.settings import Settings
from unbraid.wire import ENDED

_SILENCE_SECONDS = 10  # Then it subscribes anew, in case Redis has died or moved unnoticed.


class Endings:
    def __init__(self, settings: Settings) -> None:
        self._redis: Any = Redis(connection_pool=connection_pool(settings, patience=2))
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._closed = False

    async def wait(self, account: Account, job_id: str, seconds: float) -> JobRecord:
        """The job once it has ended, or as it stands after `seconds`."""
        clock, woken = asyncio.get_running_loop().time, asyncio.Event()
        deadline = clock() + seconds
        self._waiting[job_id].add(woken)  # Before the first look, so that no ending is missed.
        try:
            while True:
                woken.clear()
                job = await to_thread.run_sync(account.job, job_id)
                if job.status in ENDED or self._closed or (left := deadline - clock()) <= 0:
                    return job
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), left)
        finally:
            self._waiting[job_id].discard(woken)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def start(self) -> None:
        in_loop = asyncio.get_running_loop().call_soon_threadsafe
        threading.Thread(target=self._listen, args=(in_loop,), daemon=True).start()

    def close(self) -> None:
        """Answer every request that waits, now and from now on."""
        self._closed = True
        self._wake(None)

    def _listen(self, in_loop: Callable[..., object]) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while not self._closed:
                with tolerated(), closing(self._redis.pubsub()) as subscription:
                    subscription.subscribe(key("ended"))
                    while message := subscription.get_message(timeout=_SILENCE_SECONDS):
                        # Any job may have ended before the subscription began.
                        is_ending = message["type"] == "message"
                        in_loop(self._wake, message["data"].decode() if is_ending else None)
                in_loop(self._wake, None)  # If Redis is down, they find that and say so.
                time.sleep(0.25)

    def _wake(self, job_id: str | None) -> None:
        """Those who wait for this job, or for any."""
        everyone = chain.from_iterable(self._waiting.values())
        for event in everyone if job_id is None else self._waiting.get(job_id, ()):
            event.set()

"""Waiting for jobs to end. One subscription to Redis wakes every request that waits."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from anyio import to_thread
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from unbraid.jobs.account import Account
from unbraid.jobs.records import JobRecord
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import key
from unbraid.wire import ENDED

_RECHECK_SECONDS = 10  # In case the subscription has died unnoticed.


class Endings:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.redis_url.get_secret_value()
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
                    await asyncio.wait_for(woken.wait(), min(left, _RECHECK_SECONDS))
        finally:
            self._waiting[job_id].discard(woken)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    async def listen(self) -> None:
        """Runs until cancelled."""
        while True:
            with suppress(RedisError):
                await self._relay()
            self._wake_all()  # They find that Redis is down, and say so.
            await asyncio.sleep(0.25)

    def close(self) -> None:
        """Answer every request that waits, now and from now on."""
        self._closed = True
        self._wake_all()

    async def _relay(self) -> None:
        redis: Any = Redis.from_url(
            self._url,
            socket_timeout=None,
            socket_connect_timeout=2,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        async with redis, redis.pubsub() as subscription:
            await subscription.subscribe(key("ended"))
            async for message in subscription.listen():
                if message["type"] == "message":
                    _wake(self._waiting.get(message["data"].decode(), ()))
                else:
                    self._wake_all()  # Jobs may have ended before the subscription began.

    def _wake_all(self) -> None:
        _wake(chain.from_iterable(self._waiting.values()))


def _wake(events: Iterable[asyncio.Event]) -> None:
    for event in events:
        event.set()

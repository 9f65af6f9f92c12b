"""Real servers: `unbraid serve`, with its Redis and its Celery workers."""

import shutil
import subprocess
from contextlib import suppress

import pytest
from benchmarks.server import Server, environment, free_port, wait_until
from redis import Redis, RedisError

from unbraid.jobs.account import Account
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import Store


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Without keys. It has `.url`, and `.http`, an httpx client."""
    with Server(tmp_path_factory.mktemp("open"), drain_seconds=0) as running:
        yield running


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    """With the two `.keys`; `.http` sends the first, and `.client(key)` any."""
    keys = ("first-secret-key", "second-secret-key")
    with Server(tmp_path_factory.mktemp("keyed"), workers=1, keys=keys, drain_seconds=0) as running:
        yield running


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """A Redis of the tests' own, with a password, and no API or worker on it."""
    port, folder = free_port(), tmp_path_factory.mktemp("redis")
    path = environment()["PATH"]
    program = shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", "redis-secret"]
    url = f"redis://:redis-secret@127.0.0.1:{port}/1"

    def answers():
        with suppress(RedisError), Redis.from_url(url) as redis:
            return redis.ping()

    with subprocess.Popen(
        [program, *options, "--save", "", "--logfile", "log"], cwd=folder
    ) as process:
        try:
            wait_until(answers)
            yield url
        finally:
            process.terminate()


@pytest.fixture
def account(redis_url):
    """Makes accounts on an empty store: `account(owner, **settings)`."""
    with Redis.from_url(redis_url) as redis:
        redis.flushdb()

    def make(owner="local", **settings):
        return Account(Store(Settings(redis_url=redis_url, **settings)), owner)

    return make

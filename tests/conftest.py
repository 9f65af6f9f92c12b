"""Real servers: `unbraid serve`, with its Redis and its Celery workers."""

import pytest
from benchmarks.s3 import WEED, S3Server
from benchmarks.server import RedisServer, Server
from redis import Redis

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
    """With the two `.keys`; `.http` sends the first, and `.client(key)` any. Oldest Redis."""
    keys = ("first-secret-key", "second-secret-key")
    folder = tmp_path_factory.mktemp("keyed")
    with Server(folder, workers=1, keys=keys, drain_seconds=0, oldest_redis=True) as running:
        yield running


@pytest.fixture(scope="session", params=[False, True], ids=["redis", "oldest-redis"])
def redis_url(request, tmp_path_factory):
    """A Redis of the tests' own, with a password, and no API or worker on it."""
    folder = tmp_path_factory.mktemp("redis")
    with RedisServer(folder, "requirepass redis-secret", oldest=request.param) as redis:
        yield f"redis://:redis-secret@127.0.0.1:{redis.port}/1"


@pytest.fixture
def account(redis_url):
    """Makes accounts on an empty store: `account(owner, **settings)`."""
    with Redis.from_url(redis_url) as redis:
        redis.flushdb()

    def make(owner="local", **settings):
        return Account(Store(Settings(redis_url=redis_url, **settings)), owner)

    return make


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not WEED.exists():
        pytest.skip("needs SeaweedFS")
    with S3Server(tmp_path_factory.mktemp("s3")) as running:
        yield running

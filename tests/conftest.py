"""Real servers: `unbraid serve`, with its Redis and its Celery workers."""

import pytest
from benchmarks.server import Server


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

"""Connections to the primary Redis. The store and Celery both get theirs here."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from redis import ConnectionPool, ReadOnlyError, Redis, RedisError, Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry

from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import Settings

_SENTINEL_SECONDS = 0.5
_REPLICA_MS = 1000


def key(*parts: str) -> str:
    return ":".join(("unbraid", *parts))


def connection_pool(settings: Settings, patience: float) -> ConnectionPool:
    """Its connections raise `RedisError` if Redis takes `patience` seconds over a command."""
    options = _options(settings.redis_url.get_secret_value(), patience)
    if not settings.redis_sentinels:
        return ConnectionPool(**options)
    sentinel: Any = Sentinel([])
    for url in settings.redis_sentinels:
        pool = ConnectionPool(**_options(url.get_secret_value(), _SENTINEL_SECONDS))
        sentinel.sentinels.append(Redis(connection_pool=pool))
    name = urlsplit(settings.redis_url.get_secret_value()).netloc.rpartition("@")[2]  # In its case.
    is_tls = options.pop("connection_class", None) is SSLConnection
    return SentinelConnectionPool(name, sentinel, ssl=is_tls, **options)  # type: ignore[no-untyped-call]


def require_replicated(redis: Any, name: str) -> None:
    """Refuse unless the key `name`, which was just written, would outlive a failover."""
    peers = redis.info("replication").values()
    if any(isinstance(peer, dict) and peer.get("state") == "online" for peer in peers):
        # WAIT covers only what came before this connection's last write, so make one.
        pipeline = redis.pipeline(transaction=False).publish(key("ended"), "")
        if not pipeline.wait(1, _REPLICA_MS).execute()[-1]:
            raise Refusal("store_unavailable", "No replica of Redis has confirmed the write.")
    pool = redis.connection_pool
    if isinstance(pool, SentinelConnectionPool) and (_is_replaced(pool) or not redis.exists(name)):
        pool.disconnect(inuse_connections=False)
        raise Refusal("store_unavailable", "Redis is failing over.")


def _is_replaced(pool: Any) -> bool:
    """A primary goes on taking writes for some seconds after its successor was chosen."""
    for sentinel in list(pool.sentinel_manager.sentinels):
        with suppress(RedisError):
            state = sentinel.sentinel_master(pool.service_name)
            is_moving = "failover_in_progress" in state["flags"]
            if is_moving or (state["ip"], state["port"]) != pool.master_address:
                return True
    return False


def _options(url: str, patience: float) -> dict[str, Any]:
    return {
        "socket_timeout": patience,
        "socket_connect_timeout": patience,
        "max_connections": 1000,
        **parse_url(url),  # type: ignore[no-untyped-call]
        # A demoted primary has done nothing; a new connection finds its successor.
        "retry": Retry(NoBackoff(), 1, supported_errors=(ReadOnlyError,)),
        "decode_responses": False,
        "protocol": 2,
    }

"""Prometheus metrics: this process's requests, and the whole service's state in Redis."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from unbraid.jobs.store import Store
from unbraid.wire import ENDED

_BUCKETS = (0.002, 0.01, 0.05, 0.25, 1, 5, 30, 120)


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "unbraid_http_requests", "Requests.", ("method", "route", "status"), registry=registry
        )
        self._seconds = Histogram(
            "unbraid_http_request_seconds",
            "Time to answer, waiting included.",
            ("method", "route"),
            registry=registry,
            buckets=_BUCKETS,
        )
        registry.register(self)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        try:
            now = self._store.census()
        except RedisError:
            now = None
        yield GaugeMetricFamily("unbraid_redis_up", "Whether Redis answers.", now is not None)
        if now is None:
            return
        yield GaugeMetricFamily("unbraid_jobs_queued", "Jobs that wait.", now.queued)
        yield GaugeMetricFamily("unbraid_jobs_running", "Jobs under a lease.", now.running)
        yield GaugeMetricFamily("unbraid_workers", "Live workers.", now.workers)
        yield GaugeMetricFamily("unbraid_stored_bytes", "Datasets and results.", now.stored_bytes)
        yield CounterMetricFamily("unbraid_leases_lapsed", "Attempts that died.", now.lapsed)
        yield CounterMetricFamily("unbraid_fit_seconds", "Time spent on fits.", now.run_ms / 1000)
        ended = CounterMetricFamily("unbraid_jobs_ended", "Jobs that ended.", labels=["status"])
        for status in ENDED:
            ended.add_metric([status], getattr(now, status))
        yield ended

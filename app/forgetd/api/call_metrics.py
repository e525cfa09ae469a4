"""The calls that this API process has answered."""

from prometheus_client import CollectorRegistry, Counter, Histogram


class CallMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._count = Counter(
            "forgetd_http_calls", "Calls answered.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "forgetd_http_call_seconds",
            "Time to answer, with any ?wait.",
            ["method", "route"],
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
            registry=registry,
        )

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        self._count.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

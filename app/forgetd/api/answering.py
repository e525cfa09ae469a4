"""What every answer gets: headers, a count, a log line, and a problem document for any unhandled error."""

import re
import secrets
import time

import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgetd.api.problems import problem
from forgetd.database.connection import is_away

_DEFAULTS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
log = structlog.get_logger(__name__)
# What nginx and Envoy make. Any other X-Request-ID could be somebody's text.
_A_PROXYS_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS")


class DefaultHeaders:
    """Unless the route has chosen otherwise."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_defaults(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULTS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, with_defaults)


class CallMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["method", "route"]
        self._count = Counter("forgetd_http_calls", "Calls answered.", [*labels, "status"], registry=registry)
        meaning = "Time to answer, with any ?wait."
        self._seconds = Histogram(
            "forgetd_http_call_seconds", meaning, labels, buckets=_SECONDS, registry=registry
        )

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        self._count.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)


class AccessLog:
    """Logs the route's pattern, never the URL: a caller may have put anything there."""

    def __init__(self, app: ASGIApp, metrics: CallMetrics | None = None) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, state = time.perf_counter(), None, scope.setdefault("state", {})
        sent = Headers(scope=scope).get("x-request-id", "")
        call_id = state["call_id"] = sent if _A_PROXYS_ID.fullmatch(sent) else secrets.token_hex(16)

        async def note_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", call_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception as error:
            log.exception("call failed", x_request_id=call_id)
            if is_away(error):
                detail = "The database is unavailable. Send the call again, with the same Idempotency-Key"
                answer = problem(503, "database_unavailable", detail, headers={"Retry-After": "5"})
            else:
                detail = f"The service failed; its log says where, at {call_id}"
                answer = problem(500, "internal_error", detail)
            if status is None:
                await answer(scope, receive, note_status)
        self._record(scope, status, time.perf_counter() - started)
        return None

    def _record(self, scope: Scope, status: int | None, seconds: float) -> None:
        route, state = getattr(scope.get("route"), "path", None), scope["state"]
        if route in ("/healthz", "/readyz"):
            return
        method = scope["method"] if scope["method"] in _METHODS else "other"
        if self._metrics:
            self._metrics.record(method, route or "none", status or 0, seconds)
        was_found = status in (200, 409)  # Only then is the id in the path known to be one of ours.
        in_path = scope["path_params"].get("request_id") if was_found and route else None
        log.info(
            "call",
            x_request_id=state["call_id"],
            request_id=state.get("request_id", in_path),
            key_id=state["caller"].id if "caller" in state else None,
            method=method,
            route=route,
            status=status,
            ms=round(1000 * seconds),
        )

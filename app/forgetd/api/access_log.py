"""One log line for each call, and a problem document for any error that nothing else handled."""

import time

import structlog
from sqlalchemy import exc
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgetd.api.problems import problem

log = structlog.get_logger(__name__)
_DATABASE_IS_AWAY = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)


class AccessLog:
    """Logs the route's pattern, never the URL: a caller may have put anything there."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), None

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception as error:
            log.exception("call failed")
            if isinstance(error, _DATABASE_IS_AWAY):
                detail = "The database is unavailable. Send the call again, with the same Idempotency-Key"
                answer = problem(503, "database_unavailable", detail, headers={"Retry-After": "5"})
            else:
                answer = problem(500, "internal_error", "The service failed; its log says where")
            if status is None:
                await answer(scope, receive, note_status)
        route = getattr(scope.get("route"), "path", None)
        if route not in ("/healthz", "/readyz"):
            milliseconds = round(1000 * (time.perf_counter() - started))
            log.info("call", method=scope["method"], route=route, status=status, ms=milliseconds)
        return None

"""Who is calling. It is checked in a middleware, because FastAPI reads a body before its dependencies run."""

import hmac

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from forgetd.api.batches import Batches
from forgetd.api.problems import problem, problem_of
from forgetd.errors import BusyError
from forgetd.keys import sessions
from forgetd.keys.rates import Rates
from forgetd.keys.schemas import Caller
from forgetd.service import Service

PUBLIC_PATHS = frozenset(
    {"/", "/healthz", "/readyz", "/openapi.json", "/docs", "/v1/signing-key", "/v1/report-schema"}
)
CONSOLE, COOKIE = "/console", "forgetd_session"


class RequireKey:
    def __init__(self, app: ASGIApp, service: Service, batches: Batches) -> None:
        self._app, self._service, self._batches = app, service, batches
        self._rates = Rates(service.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _is_public(scope["path"].removeprefix(scope["root_path"])):
            return await self._app(scope, receive, send)
        caller = await self._identify(Request(scope))
        if isinstance(caller, Response):
            return await caller(scope, receive, send)
        scope.setdefault("state", {})["caller"] = caller
        try:
            self._rates.spend(caller)
        except BusyError as error:
            return await problem_of(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _identify(self, call: Request) -> Caller | Response:
        if "authorization" not in call.headers and (cookie := call.cookies.get(COOKIE)):
            return await run_in_threadpool(self._by_cookie, call, cookie)
        scheme, _, secret = call.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            return _unauthorized("Send an API key as `Authorization: Bearer KEY`")
        return await self._batches.callers.ask(secret.strip()) or _unauthorized("The API key is not valid")

    def _by_cookie(self, call: Request, cookie: str) -> Caller | Response:
        """A browser sends its cookie for any page, so a change also needs what only our page can read."""
        sent, expected = call.headers.get("x-csrf-token", ""), sessions.csrf_token(self._service, cookie)
        is_foreign = call.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or not (
            call.method in ("GET", "HEAD") or hmac.compare_digest(sent.encode(), expected.encode())
        ):
            return problem(403, "csrf", "This call did not come from the console. Reload the page")
        return sessions.resume(self._service, cookie) or _unauthorized("The session has ended. Sign in again")


def _is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or f"{path}/".startswith(f"{CONSOLE}/")  # The console's files hold no data.


def _unauthorized(detail: str) -> Response:
    return problem(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})

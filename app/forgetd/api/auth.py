"""Bearer keys. They are checked in a middleware, because FastAPI reads a body before its dependencies run."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from forgetd.api.problems import problem
from forgetd.keys.rules import authenticate
from forgetd.service import Service

PUBLIC_PATHS = frozenset({"/healthz", "/readyz", "/openapi.json", "/docs"})


class RequireKey:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].removeprefix(scope["root_path"]) in PUBLIC_PATHS:
            return await self._app(scope, receive, send)
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            detail = "Send an API key as `Authorization: Bearer KEY`"
        elif key_id := await run_in_threadpool(authenticate, self._service, secret.strip()):
            scope.setdefault("state", {})["api_key_id"] = key_id
            return await self._app(scope, receive, send)
        else:
            detail = "The API key is not valid"
        refusal = problem(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})
        return await refusal(scope, receive, send)

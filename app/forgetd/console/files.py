"""Serving the console's files under a policy that lets nothing else run or load."""

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # No string can become markup.
)


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update({"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"})
        return response


def add_console(app: FastAPI) -> None:
    app.mount("/console", _Files(packages=[("forgetd.console", "static")], html=True))

    @app.get("/", include_in_schema=False)
    @app.get("/console", include_in_schema=False)
    async def open_console() -> RedirectResponse:
        return RedirectResponse("console/")

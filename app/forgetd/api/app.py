"""Assembling the FastAPI application."""

from typing import Any

from fastapi import FastAPI

from forgetd import __version__
from forgetd.api import problems, proxy
from forgetd.api.access_log import AccessLog
from forgetd.api.auth import RequireKey
from forgetd.api.headers import DefaultHeaders
from forgetd.api.limits import Limits
from forgetd.api.routes import (
    checks,
    completions,
    health,
    jobs,
    keys,
    models,
    previews,
    reports,
    requests,
    reviews,
    sessions,
    signing,
    tasks,
    versions,
    webhooks,
)
from forgetd.console.files import add_console
from forgetd.keys.rules import install_admin_key
from forgetd.service import Service


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        schema = problems.Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= schema.pop("$defs") | {"Problem": schema}
        return document


def create_app(service: Service) -> FastAPI:
    install_admin_key(service)
    app = _Api(
        title="forgetd",
        version=__version__,
        summary="Remove sensitive spans from a language model's weights, and report what was measured.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.stopping = service, False
    app.state.inference = proxy.new_client()
    problems.add_handlers(app)
    app.include_router(health.router)
    for noun in (
        *(requests, reviews, reports, previews, completions, models, versions, checks, tasks, jobs),
        *(signing, webhooks, keys, sessions),
    ):
        app.include_router(noun.router, responses=problems.documented(400, 401, 403, 422, 503))
    add_console(app)
    # The last one added is the first to see a call.
    app.add_middleware(Limits, max_body_bytes=service.settings.max_body_bytes)
    app.add_middleware(RequireKey, service=service)
    app.add_middleware(AccessLog)
    app.add_middleware(DefaultHeaders)
    return app

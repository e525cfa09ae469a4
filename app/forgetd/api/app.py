"""Assembling the FastAPI application."""

from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from forgetd import __version__
from forgetd.api import problems
from forgetd.api.access_log import AccessLog
from forgetd.api.auth import RequireKey
from forgetd.api.limits import Limits
from forgetd.api.routes import health, jobs, models, previews, requests, reviews, tasks, versions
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
    problems.add_handlers(app)
    app.include_router(health.router)
    declare_key = Depends(HTTPBearer(auto_error=False))  # For the OpenAPI document; RequireKey checks it.
    for noun in (requests, reviews, previews, models, versions, tasks, jobs):
        app.include_router(
            noun.router, dependencies=[declare_key], responses=problems.documented(400, 401, 422, 503)
        )
    # The last one added is the first to see a call.
    app.add_middleware(Limits, max_body_bytes=service.settings.max_body_bytes)
    app.add_middleware(RequireKey, service=service)
    app.add_middleware(AccessLog)
    return app

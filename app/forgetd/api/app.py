"""Assembling the FastAPI application."""

from typing import Any

from fastapi import FastAPI
from prometheus_client import CollectorRegistry, ProcessCollector

from forgetd import __version__
from forgetd.api import problems
from forgetd.api.answering import AccessLog, CallMetrics, DefaultHeaders
from forgetd.api.auth import RequireKey
from forgetd.api.batches import Batches
from forgetd.api.limits import Limits
from forgetd.api.routes import (
    access,
    audits,
    completions,
    exports,
    groups,
    keys,
    models,
    operations,
    reports,
    requests,
)
from forgetd.api.work_metrics import WorkMetrics
from forgetd.console.files import add_console
from forgetd.keys.rules import install_admin_key
from forgetd.service import Service

_BEHIND_A_KEY = (  # in the order of the OpenAPI document
    *(requests.submission_router, requests.router, requests.review_router, reports.router),
    *(access.router, groups.router, audits.router, exports.router),
    *(requests.preview_router, completions.router, models.router, models.version_router, models.check_router),
    *(models.task_router, operations.job_router, reports.signing_router, operations.webhook_router),
    *(keys.router, keys.session_router, operations.metrics_router),
)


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
        swagger_ui_oauth2_redirect_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.stopping, app.state.waiting = service, False, 0
    app.state.inference, app.state.batches = completions.new_client(), Batches(service)
    app.state.metrics = registry = CollectorRegistry()
    registry.register(WorkMetrics(service))
    ProcessCollector(registry=registry)
    problems.add_handlers(app)
    app.include_router(operations.health_router)
    for router in _BEHIND_A_KEY:
        app.include_router(router, responses=problems.documented(400, 401, 403, 422, 429, 503))
    add_console(app)
    # The last one added is the first to see a call.
    app.add_middleware(Limits, max_body_bytes=service.settings.max_body_bytes)
    app.add_middleware(RequireKey, service=service, batches=app.state.batches)
    app.add_middleware(AccessLog, metrics=CallMetrics(registry))
    app.add_middleware(DefaultHeaders)
    return app

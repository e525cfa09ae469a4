"""Watching the service: its health, metrics, jobs and webhooks."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, READ, Reader, TheService
from forgetd.api.problems import documented
from forgetd.api.routes import Paging
from forgetd.database.pages import Page
from forgetd.jobs import queries
from forgetd.jobs.schemas import JobQuery, JobView
from forgetd.webhooks import rules as webhooks
from forgetd.webhooks.schemas import CreatedWebhook, DeliveryView, NewWebhook, WebhookView
from forgetd.workflows.health import Readiness, check_readiness

health_router = APIRouter(tags=["health"])


@health_router.get("/healthz")
async def check_alive() -> dict[str, str]:
    """Answers as long as the process runs."""
    return {"status": "ok"}


@health_router.get("/readyz", responses={503: {"model": Readiness}})
def check_ready(service: TheService, response: Response) -> Readiness:
    """503 only without the database: with it, requests can be accepted and will not be lost."""
    readiness = check_readiness(service)
    response.status_code = 503 if readiness.status == "unavailable" else 200
    return readiness


metrics_router = APIRouter(tags=["health"])


@metrics_router.get("/metrics", dependencies=[READ, EVERY_MODEL], response_class=PlainTextResponse)
def get_metrics(call: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(call.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


job_router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=[READ])


@job_router.get("")
def list_jobs(service: TheService, caller: Reader, query: Annotated[JobQuery, Query()]) -> Page[JobView]:
    return queries.list_jobs(service, query, caller.models)


@job_router.get("/{job_id}", responses=documented(404))
def get_job(service: TheService, job_id: str) -> JobView:
    return queries.get_job(service, job_id)


webhook_router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"], dependencies=[ADMIN, EVERY_MODEL])


@webhook_router.post("", status_code=201, responses=documented(413, 415))
def add_webhook(service: TheService, new: NewWebhook) -> CreatedWebhook:
    return webhooks.add_webhook(service, new)


@webhook_router.get("")
def list_webhooks(service: TheService, query: Paging) -> Page[WebhookView]:
    return webhooks.list_webhooks(service, query)


@webhook_router.delete("/{webhook_id}", status_code=204, responses=documented(404))
def remove_webhook(service: TheService, webhook_id: str) -> None:
    webhooks.remove_webhook(service, webhook_id)


@webhook_router.get("/{webhook_id}/deliveries", responses=documented(404))
def list_deliveries(service: TheService, webhook_id: str, query: Paging) -> Page[DeliveryView]:
    return webhooks.list_deliveries(service, webhook_id, query)

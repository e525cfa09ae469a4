from typing import Annotated

from fastapi import APIRouter, Query

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, TheService
from forgetd.api.problems import documented
from forgetd.database.pages import Page, PageQuery
from forgetd.webhooks import rules
from forgetd.webhooks.schemas import CreatedWebhook, DeliveryView, NewWebhook, WebhookView

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"], dependencies=[ADMIN, EVERY_MODEL])


@router.post("", status_code=201, responses=documented(413, 415))
def add_webhook(service: TheService, new: NewWebhook) -> CreatedWebhook:
    return rules.add_webhook(service, new)


@router.get("")
def list_webhooks(service: TheService, query: Annotated[PageQuery, Query()]) -> Page[WebhookView]:
    return rules.list_webhooks(service, query)


@router.delete("/{webhook_id}", status_code=204, responses=documented(404))
def remove_webhook(service: TheService, webhook_id: str) -> None:
    rules.remove_webhook(service, webhook_id)


@router.get("/{webhook_id}/deliveries", responses=documented(404))
def list_deliveries(
    service: TheService, webhook_id: str, query: Annotated[PageQuery, Query()]
) -> Page[DeliveryView]:
    return rules.list_deliveries(service, webhook_id, query)

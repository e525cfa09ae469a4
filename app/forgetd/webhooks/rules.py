"""Adding, listing and removing webhook endpoints."""

import secrets
from base64 import b64encode
from contextlib import suppress

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, joinedload

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import InvalidInputError, NotFoundError
from forgetd.fields import view_of
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy
from forgetd.webhooks import outbox, sending
from forgetd.webhooks.schemas import CreatedWebhook, DeliveryView, NewWebhook, WebhookView
from forgetd.webhooks.tables import Delivery, Endpoint


def add_webhook(service: Service, new: NewWebhook) -> CreatedWebhook:
    with suppress(ValueError):  # A name is judged each time that it is resolved.
        if not sending.is_allowed(str(new.url.host).strip("[]"), service.settings.webhook_networks):
            raise InvalidInputError("target_not_allowed", sending.REFUSAL, ["url"])
    secret = f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
    with service.database.write() as session:
        row = Endpoint(id=new_id("whk"), url=str(new.url), events=sorted(new.events), created_at=now(session))
        session.add(row)
        service.vault.put_line(session, row.id, Contents.SECRET, secret)
        return CreatedWebhook(**dict(WebhookView.model_validate(row)), secret=secret)


def list_webhooks(service: Service, query: PageQuery) -> Page[WebhookView]:
    with service.database.read() as session:
        rows = select(Endpoint)
        return paginate(session, rows, Endpoint.id, query.limit, query.cursor, WebhookView.model_validate)


def remove_webhook(service: Service, webhook_id: str) -> None:
    with service.database.write() as session:
        session.refresh(endpoint := _find(session, webhook_id), with_for_update=True)
        session.execute(delete(Delivery).where(Delivery.endpoint_id == endpoint.id))
        destroy(session, endpoint.id, Contents.SECRET)
        session.delete(endpoint)


def list_deliveries(service: Service, webhook_id: str, query: PageQuery) -> Page[DeliveryView]:
    with service.database.read() as session:
        rows = select(Delivery).filter_by(endpoint_id=_find(session, webhook_id).id)
        rows = rows.options(joinedload(Delivery.event))
        return paginate(session, rows, Delivery.id, query.limit, query.cursor, _view)


def _find(session: Session, webhook_id: str) -> Endpoint:
    if endpoint := session.get(Endpoint, webhook_id):
        return endpoint
    raise NotFoundError("unknown_webhook", "No webhook has this id")


def _view(delivery: Delivery) -> DeliveryView:
    event = delivery.event
    return view_of(DeliveryView, delivery, type=outbox.type_of(event), request_id=event.request_id)

"""Putting messages into the outbox, taking those that are due, and noting how each attempt went."""

import json
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.requests.tables import Event
from forgetd.service import Service
from forgetd.webhooks.schemas import ALL_TYPES
from forgetd.webhooks.tables import Delivery, Endpoint

# 27.6 hours in all
PAUSES = [timedelta(seconds=pause) for pause in (5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)]
_LEASE, _BATCH = timedelta(seconds=30), 32


@dataclass(frozen=True)
class Message:
    id: str
    endpoint_id: str
    url: str
    body: str


def type_of(event: Event) -> str:
    return f"request.{event.type}"


def announce(session: Session, event: Event) -> None:
    if type_of(event) not in ALL_TYPES:
        return
    # The lock keeps an endpoint from being deleted under its new delivery.
    enabled = select(Endpoint).filter_by(disabled_at=None).with_for_update(read=True, key_share=True)
    session.add_all(
        Delivery(id=new_id("msg"), endpoint=endpoint, event=event, status="pending", next_attempt_at=event.at)
        for endpoint in session.scalars(enabled).all()
        if type_of(event) in endpoint.events
    )


def take_due(service: Service) -> list[Message]:
    """They fall due again shortly, so a sender that dies loses none."""
    with service.database.read() as session:
        due = select(Delivery).where(Delivery.next_attempt_at <= now(session))
        if session.scalar(due.limit(1)) is None:
            return []
    with service.database.write() as session:
        oldest = due.order_by(Delivery.next_attempt_at).limit(_BATCH)
        deliveries = session.scalars(oldest.with_for_update(skip_locked=True)).all()
        for delivery in deliveries:
            delivery.next_attempt_at = now(session) + _LEASE
        return [Message(row.id, row.endpoint_id, row.endpoint.url, _body(row.event)) for row in deliveries]


def note_attempt(service: Service, message: Message, result: int | str) -> None:
    """`result` is an HTTP status, or why there was none."""
    with service.database.write() as session:
        # An endpoint is locked before its messages.
        session.get(Endpoint, message.endpoint_id, with_for_update={"key_share": True})
        delivery = session.get(Delivery, message.id, with_for_update=True)
        if delivery is None or delivery.status == "delivered":
            return
        delivery.attempts += 1
        delivery.last_result = f"HTTP {result}" if isinstance(result, int) else result
        if isinstance(result, int) and 200 <= result < 300:
            delivery.status, delivery.next_attempt_at = "delivered", None
        elif result == 410:
            delivery.endpoint.disabled_at = now(session)
            pending = update(Delivery).filter_by(endpoint_id=delivery.endpoint_id, status="pending")
            session.execute(pending.values(status="failed", next_attempt_at=None))
        elif delivery.attempts > len(PAUSES) or delivery.endpoint.disabled_at:
            delivery.status, delivery.next_attempt_at = "failed", None
        else:
            delivery.next_attempt_at = now(session) + PAUSES[delivery.attempts - 1]


def _body(event: Event) -> str:
    data = {"request_id": event.request_id, "event_id": event.id}
    return json.dumps({"type": type_of(event), "timestamp": event.at.isoformat(), "data": data})

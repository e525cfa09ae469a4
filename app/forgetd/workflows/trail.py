"""Adding to a request's trail, in the transaction that makes the change, and reading it."""

from collections.abc import Iterable

from sqlalchemy import insert, select
from sqlalchemy.orm import Session, joinedload

from forgetd.database.connection import now
from forgetd.database.pages import NumberedPageQuery, Page, paginate
from forgetd.requests import reasons
from forgetd.requests.queries import find_request
from forgetd.requests.schemas import Detail, EventType, EventView
from forgetd.requests.tables import Event, ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.webhooks import outbox


def record(
    session: Session, request_id: str, kind: EventType, api_key_id: str | None = None, **details: Detail
) -> None:
    event = Event(request_id=request_id, type=kind, api_key_id=api_key_id, details=details, at=now(session))
    session.add(event)
    outbox.announce(session, event)


def record_receipts(session: Session, requests: Iterable[ForgetRequest]) -> None:
    """In one statement. No webhook announces these."""
    alike = {"type": EventType.RECEIVED, "details": {}}
    rows = [
        {**alike, "request_id": request.id, "api_key_id": request.api_key_id, "at": request.created_at}
        for request in requests
    ]
    session.execute(insert(Event), rows)


def list_events(service: Service, request_id: str, query: NumberedPageQuery) -> Page[EventView]:
    with service.database.read() as session:

        def view(event: Event) -> EventView:
            details, actor = dict(event.details), event.api_key.name if event.api_key else None
            if event.type == EventType.EXTENDED:
                details["reason"] = service.vault.get_line(session, request_id, Contents.EXTENSION_REASON)
            if event.type in (EventType.CANCELLED, EventType.REJECTED):
                given = reasons.of_request(session, service.vault, request_id).get(details.get("job_id", ""))
                details |= {"reason": given} if given else {}
            return EventView(id=event.id, type=event.type, at=event.at, actor=actor, details=details)

        rows = select(Event).where(Event.request_id == find_request(session, request_id).id)
        rows = rows.options(joinedload(Event.api_key))
        return paginate(session, rows, Event.id, query.limit, query.cursor, view)

"""Destroying the stored text of a request. Its record, trail and reports stay."""

from sqlalchemy import select

from forgetd.database.connection import now
from forgetd.erasures import ledger
from forgetd.errors import ConflictError
from forgetd.events.schemas import EventType
from forgetd.events.trail import record
from forgetd.requests.queries import lock_request, view
from forgetd.requests.schemas import RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy

_NEED_THEIR_TEXT = (RequestStatus.QUEUED, RequestStatus.RUNNING, RequestStatus.AWAITING_REVIEW)


def delete_samples(service: Service, request_id: str, api_key_id: str) -> RequestView:
    """Also those of its copies on successor models, since they hold the same text."""
    with service.database.write() as session:
        family = [asked := lock_request(session, request_id)]
        for request in family:
            if request.status in _NEED_THEIR_TEXT:
                detail = (
                    f"Request {request.id} is {request.status} and needs the text. Let it end, or cancel it"
                )
                raise ConflictError("wrong_state", detail)
            family += session.scalars(select(ForgetRequest).filter_by(reapplies=request.id).with_for_update())
            if request.samples_deleted_at is None:
                request.samples_deleted_at = now(session)
                destroy(session, request.id, Contents.SAMPLES)
                ledger.remove(session, request.id)
                record(session, request.id, EventType.SAMPLES_DELETED, api_key_id)
        return view(asked)

"""Destroying the stored text of a request. Its record, trail and reports stay."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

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
    with service.database.write() as session:
        _delete(session, request := lock_request(session, request_id), api_key_id)
        deleted = view(request)
    service.database.scrub()
    return deleted


def delete_expired(service: Service) -> None:
    """Those that ended longer ago than FORGETD_SAMPLE_RETENTION_DAYS."""
    if (days := service.settings.sample_retention_days) is not None:
        with service.database.read() as session:
            ended_by = now(session) - timedelta(days=days)
            kept = select(ForgetRequest.id).filter_by(samples_deleted_at=None)
            due = session.scalars(kept.where(ForgetRequest.finished_at <= ended_by)).all()
        for request_id in due:
            with suppress(ConflictError), service.database.write() as session:  # A later sweep will do it.
                request = lock_request(session, request_id)
                if request.finished_at and request.finished_at <= ended_by:
                    _delete(session, request, None)
    service.database.scrub()  # The text of previews is deleted all the time.


def _delete(session: Session, asked: ForgetRequest, api_key_id: str | None) -> None:
    """Also those of its copies on successor models, since they hold the same text."""
    family = [asked]
    for request in family:
        if request.status in _NEED_THEIR_TEXT:
            which = "The request" if request is asked else "Its copy on a successor model"
            detail = f"{which} is {request.status} and needs the text. Let it end, or cancel it"
            raise ConflictError("wrong_state", detail)
        family += session.scalars(select(ForgetRequest).filter_by(reapplies=request.id).with_for_update())
        if request.samples_deleted_at is None:
            # Whoever has the master key could test guesses of the text against its fingerprint.
            request.samples_deleted_at, request.body_fingerprint = now(session), None
            destroy(session, request.id, Contents.SAMPLES)
            ledger.remove(session, request.id)
            record(session, request.id, EventType.SAMPLES_DELETED, api_key_id)

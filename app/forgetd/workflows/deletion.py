"""Destroying the stored text of a request. Its record, trail and reports stay."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.errors import ConflictError, ForbiddenError
from forgetd.models.tables import Only
from forgetd.requests import ledger
from forgetd.requests.event_schemas import EventType
from forgetd.requests.queries import lock_request, view
from forgetd.requests.schemas import RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy
from forgetd.workflows.trail import record

_NEED_THEIR_TEXT = (RequestStatus.QUEUED, RequestStatus.RUNNING, RequestStatus.AWAITING_REVIEW)


def delete_samples(service: Service, request_id: str, api_key_id: str, only: Only = None) -> RequestView:
    with service.database.write() as session:
        family = _with_copies(session, request_id)
        if only is not None and any(request.model.name not in only for request in family):
            raise ForbiddenError("limited_key", "This call needs a key for the model's successors too")
        for request in family:
            if request.status in _NEED_THEIR_TEXT:
                which = "The request" if request is family[0] else "Its copy on a successor model"
                detail = f"{which} is {request.status} and needs the text. Let it end, or cancel it"
                raise ConflictError("wrong_state", detail)
        _delete(session, family, api_key_id)
        deleted = view(family[0])
    service.database.scrub()
    return deleted


def delete_expired(service: Service) -> None:
    """Those that, with all their copies, ended longer ago than FORGETD_SAMPLE_RETENTION_DAYS."""
    if (days := service.settings.sample_retention_days) is not None:
        with service.database.read() as session:
            ended_by = now(session) - timedelta(days=days)
            kept = select(ForgetRequest.id).filter_by(samples_deleted_at=None)
            due = session.scalars(kept.where(ForgetRequest.finished_at <= ended_by)).all()
        for request_id in due:
            with service.database.write() as session:
                family = _with_copies(session, request_id)
                if all(request.finished_at and request.finished_at <= ended_by for request in family):
                    _delete(session, family, None)
    service.database.scrub()  # The text of previews is deleted all the time.


def _with_copies(session: Session, request_id: str) -> list[ForgetRequest]:
    """Locked. Its copies on successor models hold the same text."""
    family = [lock_request(session, request_id)]
    for request in family:
        family += session.scalars(select(ForgetRequest).filter_by(reapplies=request.id).with_for_update())
    return family


def _delete(session: Session, requests: list[ForgetRequest], api_key_id: str | None) -> None:
    for request in requests:
        if request.samples_deleted_at is None:
            # Whoever has the master key could test guesses of the text against its fingerprint.
            request.samples_deleted_at, request.body_fingerprint = now(session), None
            destroy(session, request.id, Contents.SAMPLES)
            ledger.remove(session, request.id)
            record(session, request.id, EventType.SAMPLES_DELETED, api_key_id)

"""Cancelling, retrying and extending a request, and destroying its text. Its record and reports stay."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.errors import ConflictError, ForbiddenError
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job, JobRequest
from forgetd.models.rules import check_usable
from forgetd.models.tables import Only, lock_model
from forgetd.requests import ledger, reasons
from forgetd.requests.queries import find_request, lock_request, view
from forgetd.requests.samples import RequestText
from forgetd.requests.schemas import OPEN, EventType, Extension, Mending, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy
from forgetd.workflows.filing import end_by_hand
from forgetd.workflows.queueing import end_job, enqueue_requests, requeue, served_by, set_apart
from forgetd.workflows.trail import record

_NEED_THEIR_TEXT = (RequestStatus.QUEUED, RequestStatus.RUNNING, RequestStatus.AWAITING_REVIEW)


def cancel(service: Service, request_id: str, api_key_id: str, reason: str | None = None) -> RequestView:
    """A failed request that could be retried is still owed, so closing it takes a reason."""

    def cancelled(session: Session, request: ForgetRequest) -> RequestView:
        reasons.keep(session, service.vault, request, reason)
        record(session, request.id, EventType.CANCELLED, api_key_id, job_id=request.job_id)
        return view(request)

    # A job is always locked before its request, so the two cases are two transactions.
    with service.database.write() as session:
        request = find_request(session, request_id)
        if cancel_job(session, request):
            return cancelled(session, request)
    with service.database.write() as session:
        request = lock_request(session, request_id)
        if request.status == RequestStatus.FAILED and not (reason or request.samples_deleted_at):
            raise ConflictError("wrong_state", "It has failed. Retry it, or give a reason to close it")
        if request.status in (RequestStatus.FAILED, RequestStatus.AWAITING_REVIEW):
            end_by_hand(session, service, request, RequestStatus.CANCELLED)
            return cancelled(session, request)
        if view(request).is_at_rest:
            raise ConflictError("wrong_state", f"The request has already ended as {request.status}")
    return cancel(service, request_id, api_key_id, reason)  # It has a new job since just now.


def cancel_job(session: Session, request: ForgetRequest) -> bool:
    """Takes effect at once: a running attempt's claim is void, so it can no longer publish."""
    job = session.get_one(Job, request.job_id, with_for_update=True, populate_existing=True)
    session.refresh(request)
    if request.job_id != job.id or job.status not in (JobStatus.QUEUED, JobStatus.RUNNING):
        return False
    if len(served_by(session, job)) > 1:
        session.delete(session.get_one(JobRequest, (job.id, request.id)))
        own = set_apart(session, request)
        requeue(session, job)  # The others start again without it.
        job = own
    end_job(session, job, JobStatus.CANCELLED)
    return True


def retry(service: Service, request_id: str, api_key_id: str, mending: Mending | None = None) -> RequestView:
    """Queue a failed or cancelled request again, as a new job. Its earlier reports are kept."""
    with service.database.write() as session:
        lock_model(session, find_request(session, request_id).model)  # Always before its requests.
        session.expire_all()
        request = lock_request(session, request_id)
        if request.status not in (RequestStatus.FAILED, RequestStatus.CANCELLED):
            detail = f"Only a failed or cancelled request can be retried; this one is {request.status}"
            raise ConflictError("wrong_state", detail)
        if request.samples_deleted_at:
            detail = "Its samples were deleted. Send them as a new request, and cancel this one"
            raise ConflictError("samples_deleted", detail)
        check_usable(request.model)
        changes = _mend(session, service, request, mending or Mending())
        enqueue_requests(session, request.model, request)
        record(session, request.id, EventType.RETRIED, api_key_id, **dict.fromkeys(changes, True))
        return view(request)


def _mend(session: Session, service: Service, request: ForgetRequest, mending: Mending) -> list[str]:
    """What was changed. An approval was of the request as it then stood, so any change needs another."""
    if mending.review and request.kind == "access":
        raise ConflictError("wrong_state", "An access request has nothing to review", ["review"])
    changes = ["for_review"] * mending.review
    if mending.subject:
        text = service.vault.get(session, request.id, Contents.SAMPLES, RequestText)
        if new := [one for one in mending.subject.identifiers if one not in text.subject_identifiers]:
            text.subject_identifiers += new
            service.vault.put(session, request.id, Contents.SAMPLES, text)
            changes.append("subject_added")
    request.review |= mending.review
    if changes and (review := session.get(Review, request.id)):
        review.decision = None
    return changes


def extend(service: Service, request_id: str, api_key_id: str, extension: Extension) -> RequestView:
    """Each regulation allows it once. One that comes too late is recorded as such."""
    with service.database.write() as session:
        request, moment = lock_request(session, request_id), now(session)
        if request.status not in OPEN:
            raise ConflictError("wrong_state", f"The request has already ended as {request.status}")
        if request.extended_at:
            raise ConflictError("already_extended", "The deadline has been extended once, which is the limit")
        was_due = request.due_at
        request.extend_deadline(moment, service.settings.default_extension_days)
        service.vault.put_line(session, request.id, Contents.EXTENSION_REASON, extension.reason)
        dates = {"was_due_at": was_due.isoformat(), "due_at": request.due_at.isoformat()}
        record(
            session, request.id, EventType.EXTENDED, api_key_id, **dates, was_overdue=request.extended_late
        )
        return view(request)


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
            destroy(session, request.id, Contents.SAMPLES, Contents.FINDINGS)
            ledger.remove(session, request.id)
            record(session, request.id, EventType.SAMPLES_DELETED, api_key_id)

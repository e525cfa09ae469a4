"""Cancelling, retrying and extending requests."""

from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.errors import ConflictError
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job, JobRequest
from forgetd.models.rules import check_usable
from forgetd.models.tables import lock_model
from forgetd.requests import deadlines
from forgetd.requests.event_schemas import EventType
from forgetd.requests.queries import find_request, lock_request, view
from forgetd.requests.schemas import OPEN, Extension, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows.filing import end_by_hand
from forgetd.workflows.queueing import end_job, enqueue_requests, requeue, served_by, set_apart
from forgetd.workflows.trail import record


def cancel(service: Service, request_id: str, api_key_id: str) -> RequestView:
    # A job is always locked before its request, so the two cases are two transactions.
    with service.database.write() as session:
        request = find_request(session, request_id)
        if cancel_job(session, request):
            record(session, request.id, EventType.CANCELLED, api_key_id)
            return view(request)
    with service.database.write() as session:
        request = lock_request(session, request_id)
        is_beyond_retry = request.status == RequestStatus.FAILED and request.samples_deleted_at
        if is_beyond_retry or request.status == RequestStatus.AWAITING_REVIEW:
            end_by_hand(session, service, request, RequestStatus.CANCELLED)
            record(session, request.id, EventType.CANCELLED, api_key_id)
            return view(request)
        if view(request).is_at_rest:
            raise ConflictError("wrong_state", f"The request has already ended as {request.status}")
    return cancel(service, request_id, api_key_id)  # It has a new job since just now.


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


def retry(service: Service, request_id: str, api_key_id: str) -> RequestView:
    """Queue a failed or cancelled request again, as a new job. Its earlier reports are kept."""
    with service.database.write() as session:
        lock_model(session, find_request(session, request_id).model)  # Always before its requests.
        session.expire_all()
        request = lock_request(session, request_id)
        if request.status not in (RequestStatus.FAILED, RequestStatus.CANCELLED):
            detail = f"Only a failed or cancelled request can be retried; this one is {request.status}"
            raise ConflictError("wrong_state", detail)
        if request.samples_deleted_at:
            raise ConflictError(
                "samples_deleted", "Its samples were deleted. Send them as a new request, and cancel this one"
            )
        check_usable(request.model)
        enqueue_requests(session, request.model, request)
        record(session, request.id, EventType.RETRIED, api_key_id)
        return view(request)


def extend(service: Service, request_id: str, api_key_id: str, extension: Extension) -> RequestView:
    """Each regulation allows it once. One that comes too late is recorded as such."""
    with service.database.write() as session:
        request, moment = lock_request(session, request_id), now(session)
        if request.status not in OPEN:
            raise ConflictError("wrong_state", f"The request has already ended as {request.status}")
        if request.extended_at:
            raise ConflictError("already_extended", "The deadline has been extended once, which is the limit")
        was_due, days = request.due_at, service.settings.default_extension_days
        request.due_at = deadlines.extended(request.regulation, request.received_at, was_due, days)
        request.extended_at = moment
        service.vault.put_line(session, request.id, Contents.EXTENSION_REASON, extension.reason)
        dates = {"was_due_at": was_due.isoformat(), "due_at": request.due_at.isoformat()}
        record(session, request.id, EventType.EXTENDED, api_key_id, **dates, was_overdue=moment > was_due)
        return view(request)

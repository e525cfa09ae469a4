"""Accepting, cancelling, retrying and extending requests."""

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import ConflictError
from forgetd.events.schemas import EventType
from forgetd.events.trail import record
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind
from forgetd.models.rules import named_in_body
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model, lock_model
from forgetd.requests import deadlines, idempotency, samples
from forgetd.requests.queries import find_request, lock_request, view
from forgetd.requests.schemas import OPEN, Extension, NewRequest, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents


def submit(
    service: Service, new: NewRequest, api_key_id: str, idempotency_key: str | None = None
) -> RequestView:
    """Commit the request, its text and its job together. Once this returns, none can be lost."""
    text = samples.resolve(new)
    once = None
    if idempotency_key is not None:
        once = idempotency.from_header(idempotency_key, api_key_id, new, service.vault)
    try:
        with service.database.write() as session:
            if once and (first := once.first_request(session)):
                return view(first)
            request = _new_row(session, new, api_key_id, service.settings.default_due_days)
            if once:
                request.idempotency_key, request.body_fingerprint = once.key, once.body_fingerprint
            service.vault.put(session, request.id, Contents.SAMPLES, text)
            transitions.enqueue(session, JobKind.FORGET, request.model, request)
            record(session, request.id, EventType.RECEIVED, api_key_id)
            return view(request)
    except IntegrityError:  # A call with the same key was in flight, and has now committed.
        with service.database.read() as session:
            if once and (first := once.first_request(session)):
                return view(first)
        raise


def cancel(service: Service, request_id: str, api_key_id: str) -> RequestView:
    # A job is always locked before its request, so the two cases are two transactions.
    with service.database.write() as session:
        request = find_request(session, request_id)
        if transitions.cancel(session, request):
            record(session, request.id, EventType.CANCELLED, api_key_id)
            return view(request)
    with service.database.write() as session:
        request = lock_request(session, request_id)
        if request.status == RequestStatus.AWAITING_REVIEW:
            transitions.end_review(session, service, request, RequestStatus.CANCELLED)
            record(session, request.id, EventType.CANCELLED, api_key_id)
            return view(request)
        if view(request).is_at_rest:
            raise ConflictError("wrong_state", f"The request has already ended as {request.status}")
    return cancel(service, request_id, api_key_id)  # It has a new job since just now.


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
            raise ConflictError("samples_deleted", "Its samples were deleted. Send them as a new request")
        _check_usable(request.model)
        transitions.enqueue(session, JobKind.FORGET, request.model, request)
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


def _new_row(session: Session, new: NewRequest, api_key_id: str, default_due_days: int) -> ForgetRequest:
    model = named_in_body(session, new.model)
    _check_usable(model)
    moment = now(session)
    received_at = new.received_at or moment
    return ForgetRequest(
        id=new_id("req"),
        model=model,
        api_key_id=api_key_id,
        annotation=new.annotation,
        method=new.method,
        dry_run=new.dry_run,
        review=new.review,
        check_scope=new.check_scope or new.method == "seul_guarded",
        allow_public=new.allow_public,
        sample_count=len(new.samples),
        external_id=new.external_id,
        regulation=new.regulation,
        received_at=received_at,
        due_at=deadlines.due_at(new.regulation, received_at, default_due_days),
        created_at=moment,
    )


def _check_usable(model: Model) -> None:
    """A model that is still preparing is usable: the request waits in the queue."""
    if model.status == ModelStatus.FAILED:
        detail = "The model could not be prepared. See its `error`, then register it again"
        raise ConflictError("model_unavailable", detail, ["model"])

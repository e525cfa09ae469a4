"""Showing spans to a person before anything is trained.

A review holds a request while its spans are read and edited, until it is approved or rejected. A preview
gives the spans that annotation finds in a text, and keeps nothing.
"""

import hashlib
from collections.abc import Iterator
from typing import Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session, joinedload

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import ConflictError, FieldPath, InvalidInputError, not_found
from forgetd.fields import view_of
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.transitions import Claim, hold
from forgetd.keys.tables import ApiKey
from forgetd.methods import METHODS
from forgetd.models.rules import named_in_body
from forgetd.models.schemas import ModelStatus
from forgetd.reports.schema import Decision
from forgetd.requests import reasons
from forgetd.requests import review_schemas as schemas
from forgetd.requests.queries import find_request, lock_request, view
from forgetd.requests.review_schemas import (
    EditedSample,
    EditedSpans,
    NewPreview,
    PreviewView,
    Rejection,
    SpansView,
    Verdict,
)
from forgetd.requests.samples import RequestText, StoredSample
from forgetd.requests.schemas import EventType, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest, Preview, Review
from forgetd.samples import check_span_count, locate
from forgetd.service import Service
from forgetd.spans import Marks, SpanView
from forgetd.vault.tables import Contents
from forgetd.workflows.catching_up import outgrow
from forgetd.workflows.filing import end_by_hand
from forgetd.workflows.queueing import end_job, enqueue_requests, record_for, served_by
from forgetd.workflows.trail import record


def hold_for_review(session: Session, held: Claim, marks: Marks) -> None:
    """The job ends here, so a request that waits for a person blocks no other. Approval makes a new job."""
    job = hold(session, held)
    end_job(session, job, JobStatus.COMPLETED)
    for request in served_by(session, job):
        request.status, request.finished_at = RequestStatus.AWAITING_REVIEW, None
        session.merge(Review(request_id=request.id, marks=marks.model_dump()))
    record_for(session, job, EventType.AWAITING_REVIEW)


def read_spans(service: Service, request_id: str, api_key_id: str) -> SpansView:
    """This shows the text, so the trail says who looked."""
    with service.database.write() as session:
        review = _open_review(session, find_request(session, request_id))
        record(session, request_id, EventType.SPANS_READ, api_key_id)
        text = service.vault.get(session, request_id, Contents.SAMPLES, RequestText)
        return _view(text, Marks.model_validate(review.marks))


def edit_spans(service: Service, request_id: str, api_key_id: str, edits: EditedSpans) -> SpansView:
    with service.database.write() as session:
        review = _open_review(session, lock_request(session, request_id), edits.revision)
        text = service.vault.get(session, request_id, Contents.SAMPLES, RequestText)
        marks, done = Marks.model_validate(review.marks), set()
        for at, edit in enumerate(edits.samples):
            if edit.index >= len(text.samples) or edit.index in done:
                detail = f"Each index must be below {len(text.samples)}, and be given once"
                raise InvalidInputError("invalid_input", detail, ("samples", at, "index"))
            done.add(edit.index)
            spans = _edited(text.samples[edit.index], edit, marks.spans[edit.index], ("samples", at))
            marks.spans[edit.index] = sorted(spans, key=lambda span: (span.start, span.end))
            check_span_count(sum(map(len, marks.spans)), ("samples", at, "spans"))
        if (changed := marks.model_dump()) != review.marks:
            review.marks, review.edited = changed, True
            record(session, request_id, EventType.SPANS_EDITED, api_key_id)
        return _view(text, marks)


def approve(service: Service, request_id: str, api_key_id: str, verdict: Verdict) -> RequestView:
    with service.database.write() as session:
        request = lock_request(session, request_id)
        review = _open_review(session, request, verdict.revision)
        spans = (span for marked in Marks.model_validate(review.marks).spans for span in marked)
        needs_a_secret = not (request.dry_run or METHODS[request.method].whole_text)
        if needs_a_secret and not any(span.role == "secret" for span in spans):
            raise ConflictError("no_sensitive_spans", "No span has the role `secret`. Mark one, or reject")
        _drop_unconfirmed(session, service, request, review)
        _decide(session, review, "approved", api_key_id, verdict.reviewer)
        enqueue_requests(session, request.model, request)
        record(session, request.id, EventType.APPROVED, api_key_id, reviewer=verdict.reviewer)
        return view(request)


def reject(service: Service, request_id: str, api_key_id: str, verdict: Verdict) -> RequestView:
    with service.database.write() as session:
        request = lock_request(session, request_id)
        review = _open_review(session, request, verdict.revision)
        _decide(session, review, "rejected", api_key_id, verdict.reviewer)
        reason = verdict.reason if isinstance(verdict, Rejection) else None
        reasons.keep(session, service.vault, request, reason)
        end_by_hand(session, service, request, RequestStatus.REJECTED)
        return view(request)


def _drop_unconfirmed(session: Session, service: Service, request: ForgetRequest, review: Review) -> None:
    """A finding that the reviewer unmarked may be a namesake's, so it is not kept."""
    text = service.vault.get(session, request.id, Contents.SAMPLES, RequestText)
    marks = Marks.model_validate(review.marks)
    kept = [
        (sample, own)
        for sample, own in zip(text.samples, marks.spans, strict=True)
        if not sample.is_found or any(span.role == "secret" for span in own)
    ]
    if not kept:
        raise ConflictError("no_sensitive_spans", "No finding is still marked. Mark one, or reject")
    if len(kept) < len(text.samples):
        text.declined += [
            own.attribute or "" for own in text.samples if all(own is not one for one, _ in kept)
        ]
        text.samples, marks.spans = [sample for sample, _ in kept], [own for _, own in kept]
        review.marks = marks.model_dump()
        keep_text(session, service, request, text)


def keep_text(session: Session, service: Service, request: ForgetRequest, text: RequestText) -> None:
    """When findings were added to its samples, or taken from them."""
    request.sample_count = len(text.samples)
    if request.outcome:
        outgrow(request.model)
    service.vault.put(session, request.id, Contents.SAMPLES, text)


def _open_review(session: Session, request: ForgetRequest, revision: str | None = None) -> Review:
    if request.status != RequestStatus.AWAITING_REVIEW:
        raise ConflictError("wrong_state", f"The request is not awaiting review: it is {request.status}")
    review = session.get_one(Review, request.id)
    if revision is not None and revision != _revision(Marks.model_validate(review.marks)):
        raise ConflictError("spans_changed", "The spans have changed since you read them", ["revision"])
    return review


def _revision(marks: Marks) -> str:
    return hashlib.sha256(marks.model_dump_json().encode()).hexdigest()[:16]  # Of offsets, not of text.


def _decide(
    session: Session,
    review: Review,
    verdict: Literal["approved", "rejected"],
    api_key_id: str,
    reviewer: str | None,
) -> None:
    review.decision = Decision(
        decision=verdict,
        reviewer=reviewer,
        api_key_id=api_key_id,
        api_key_name=session.get_one(ApiKey, api_key_id).name,
        spans_edited=review.edited,
        decided_at=now(session),
    ).model_dump(mode="json")


def _edited(
    sample: StoredSample, edit: EditedSample, before: list[SpanView], field: FieldPath
) -> Iterator[SpanView]:
    """A span that comes back unchanged keeps its source and score. Any other is the reviewer's."""
    if edit.text not in (None, sample.text):
        raise InvalidInputError("invalid_input", "A sample's text cannot be changed", (*field, "text"))
    known = {(span.start, span.end, span.entity_type, span.role): span for span in before}
    for span, start, end in locate(sample.text, edit.spans, field, sample.messages, in_review=True):
        new = view_of(SpanView, span, start=start, end=end, source="reviewer", score=None, reason=None)
        yield known.get((start, end, span.entity_type, span.role), new)


def _view(text: RequestText, marks: Marks) -> SpansView:
    samples = []
    for index, (sample, own) in enumerate(zip(text.samples, marks.spans, strict=True)):
        spans = [
            schemas.SpanUnderReview(**dict(span), text=sample.text[span.start : span.end]) for span in own
        ]
        samples.append(schemas.SampleUnderReview(index=index, text=sample.text, spans=spans))
    return SpansView(samples=samples, notes=marks.notes, revision=_revision(marks))


def start_preview(service: Service, new: NewPreview) -> PreviewView:
    """Its job belongs to no model, so it does not wait for one that is being trained."""
    subject = new.subject.identifiers if new.subject else []
    text = RequestText(samples=[StoredSample(text=new.text)], subject_identifiers=subject)
    with service.database.write() as session:
        preview = Preview(id=new_id("ann"), annotation=new.annotation, model_id=_model_id(session, new))
        service.backlog.admit_one(session)
        preview.job = transitions.enqueue(session, JobKind.ANNOTATE, None)
        service.vault.put(session, preview.job.id, Contents.SAMPLES, text)
        session.add(preview)
        return _preview_view(preview)


def finish_preview(session: Session, held: Claim, marks: Marks) -> None:
    job = hold(session, held)
    session.execute(update(Preview).where(Preview.job_id == job.id).values(marks=marks.model_dump()))
    end_job(session, job, JobStatus.COMPLETED)


def get_preview(service: Service, preview_id: str) -> PreviewView:
    with service.database.read() as session:
        if preview := session.get(Preview, preview_id, options=[joinedload(Preview.job)]):
            return _preview_view(preview)
    raise not_found("annotation")


def preview_of_job(session: Session, job_id: str) -> Preview:
    return session.scalars(select(Preview).where(Preview.job_id == job_id)).one()


def _model_id(session: Session, new: NewPreview) -> str | None:
    model = named_in_body(session, new.model) if new.model else None
    if new.annotation == "online" and model is None:
        raise InvalidInputError("invalid_input", "Online annotation needs a model", ["model"])
    if new.annotation == "online" and model and model.status != ModelStatus.READY:
        raise ConflictError("model_unavailable", f"The model is not ready: it is {model.status}", ["model"])
    return model.id if model else None


def _preview_view(preview: Preview) -> PreviewView:
    marks = Marks.model_validate(preview.marks) if preview.marks else None
    job = preview.job
    error = job.error if job.status == JobStatus.FAILED else None
    found = dict(marks, spans=marks.spans[0]) if marks else {"spans": None, "strategies": [], "notes": []}
    return view_of(PreviewView, preview, status=job.status, job_id=job.id, error=error, **found)

"""Previews: the spans that annotation finds in a text, with nothing trained or kept."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session, joinedload

from forgetd.database.columns import new_id
from forgetd.errors import ConflictError, InvalidInputError, not_found
from forgetd.fields import view_of
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.rules import named_in_body
from forgetd.models.schemas import ModelStatus
from forgetd.requests.review_schemas import NewPreview, PreviewView
from forgetd.requests.samples import RequestText, StoredSample
from forgetd.requests.tables import Preview
from forgetd.service import Service
from forgetd.spans import Marks
from forgetd.vault.tables import Contents
from forgetd.workflows.queueing import end_job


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
        return _view(preview)


def finish_preview(session: Session, held: Claim, marks: Marks) -> None:
    job = hold(session, held)
    session.execute(update(Preview).where(Preview.job_id == job.id).values(marks=marks.model_dump()))
    end_job(session, job, JobStatus.COMPLETED)


def get_preview(service: Service, preview_id: str) -> PreviewView:
    with service.database.read() as session:
        if preview := session.get(Preview, preview_id, options=[joinedload(Preview.job)]):
            return _view(preview)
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


def _view(preview: Preview) -> PreviewView:
    marks = Marks.model_validate(preview.marks) if preview.marks else None
    error = preview.job.error if preview.job.status == JobStatus.FAILED else None
    found = dict(marks, spans=marks.spans[0]) if marks else {"spans": None, "strategies": [], "notes": []}
    return view_of(
        PreviewView, preview, status=preview.job.status, job_id=preview.job.id, error=error, **found
    )

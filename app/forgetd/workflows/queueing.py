"""Giving requests their jobs, and making them follow. Erasures share a version, and dry runs their batches.

A request has its job's status, except that it can be `awaiting_review` between two jobs, and that the
requests of a shared job each end by their own result.
"""

from typing import Literal

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.fields import Failure
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job, JobRequest
from forgetd.jobs.transitions import new_job
from forgetd.methods import METHODS
from forgetd.models.tables import Model
from forgetd.requests.schemas import Detail, EventType
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.workflows.trail import record

MOST_REQUESTS = 64
Sharing = Literal["dry_runs", "erasures"] | None


def enqueue_requests(session: Session, model: Model, *requests: ForgetRequest) -> None:
    """Each joins its model's last waiting job, if it can. They may be new, and not yet added."""
    with session.no_autoflush:  # A new request has no job yet.
        kinds = [kind_of_sharing(session, request) for request in requests]
        job, kind = last_job(session, model) if any(kinds) else (None, None)
        moment, assigned = now(session), []
        for request, wanted in zip(requests, kinds, strict=True):
            if not (job and job.room and wanted == kind):
                job, kind = new_job(session, JobKind.FORGET, model, moment), wanted
                job.room = MOST_REQUESTS if wanted else 1
            job.room -= 1
            assigned.append((request, job))
    _assign(session, *assigned)


def kind_of_sharing(session: Session, request: ForgetRequest) -> Sharing:
    """The baselines judge means over a request, so each needs a version of its own."""
    review = session.get(Review, request.id) if request.review else None
    if request.kind == "access" or (request.review and not (review and review.decision)):
        return None
    return "dry_runs" if request.dry_run else "erasures" if METHODS[request.method].guarded else None


def last_job(session: Session, model: Model) -> tuple[Job | None, Sharing]:
    """If it has room. Only the last, so that no request overtakes one that was sent before it."""
    # Two requests that arrive together would otherwise each start a job. A running job's publishing
    # takes this lock after the job's; that cannot deadlock, since only a queued job is locked here.
    session.execute(select(Model.id).where(Model.id == model.id).with_for_update(key_share=True))
    last = session.scalar(select(Job.id).where(Job.model_id == model.id).order_by(Job.id.desc()).limit(1))
    has_dry_runs = select(ForgetRequest.dry_run).filter_by(job_id=last).limit(1).scalar_subquery()
    open_job = select(Job, has_dry_runs).where(Job.id == last, Job.status == JobStatus.QUEUED, Job.room > 0)
    locked = open_job.with_for_update(of=Job).execution_options(populate_existing=True)
    found = session.execute(locked).first()
    return (found[0], "dry_runs" if found[1] else "erasures") if found else (None, None)


def set_apart(session: Session, request: ForgetRequest) -> Job:
    _assign(session, (request, job := new_job(session, JobKind.FORGET, request.model)))
    return job


def _assign(session: Session, *assigned: tuple[ForgetRequest, Job]) -> None:
    for request, job in assigned:
        request.job, request.status = job, JobStatus.QUEUED
        request.error = request.finished_at = request.outcome = None
        request.model_version = request.skipped_samples = None
        session.add(request)
    session.flush()
    links = [{"job_id": job.id, "request_id": request.id} for request, job in assigned]
    session.execute(insert(JobRequest), links)


def requeue(session: Session, job: Job) -> None:
    transitions.set_status(job, JobStatus.QUEUED)
    for request in served_by(session, job):
        request.status = job.status


def end_job(session: Session, job: Job, status: JobStatus, failure: Failure | None = None) -> None:
    transitions.end(session, job, status, failure)
    for request in served_by(session, job):
        request.status, request.finished_at, request.error = status, job.finished_at, job.error


def record_for(session: Session, job: Job, kind: EventType, **details: Detail) -> None:
    for request in served_by(session, job):
        record(session, request.id, kind, None, job_id=job.id, **details)


def served_by(session: Session, job: Job) -> list[ForgetRequest]:
    served = select(ForgetRequest).where(ForgetRequest.job_id == job.id)
    return list(session.scalars(served.order_by(ForgetRequest.id)))

"""The steps of a job's own row. `workflows.queueing` makes its requests follow.

    queued --start_next--> running --end--> completed, failed, cancelled
       ^                      |
       +-----set_status-------+

Each function works inside the caller's transaction.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import LeaseLostError
from forgetd.fields import Failure
from forgetd.jobs.queries import next_claimable, running
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model, lock_model
from forgetd.settings import Settings
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy


@dataclass(frozen=True)
class Claim:
    """One attempt's right to write. It is void once the job has ended or been claimed again."""

    job_id: str
    attempt: int
    kind: JobKind
    model_id: str | None
    request_ids: tuple[str, ...]


def enqueue(session: Session, kind: JobKind, model: Model | None) -> Job:
    """A job that serves no request."""
    job = new_job(session, kind, model)
    session.flush()
    return job


def new_job(session: Session, kind: JobKind, model: Model | None, moment: datetime | None = None) -> Job:
    job = Job(id=new_id("job"), kind=kind, model=model, status=JobStatus.QUEUED, progress=0.0)
    job.created_at = job.run_after = moment or now(session)
    session.add(job)
    return job


def occupy(session: Session, model: Model) -> Job:
    """Until the transaction ends, no worker can claim a job of the model. `IntegrityError` if one has."""
    job = new_job(session, JobKind.ROLLBACK, model)
    job.status, job.started_at = JobStatus.RUNNING, job.created_at
    lock_model(session, model)  # It writes the job's row first.
    return job


def start_next(session: Session, worker_id: str, settings: Settings) -> Job | None:
    moment = now(session)
    due = next_claimable(moment, settings.worker_models).with_for_update(skip_locked=True, of=Job)
    if (job := session.scalar(due)) is None:
        return None
    job.attempt += 1
    job.worker_id, job.started_at = worker_id, moment
    job.lease_expires_at = moment + timedelta(seconds=settings.lease_seconds)
    job.deadline_at = moment + timedelta(seconds=settings.job_deadline_seconds)
    set_status(job, JobStatus.RUNNING)
    return job


def hold(session: Session, held: Claim) -> Job:
    """The fence. The row stays locked until the transaction ends, so the check cannot go stale."""
    mine = running().where(Job.id == held.job_id, Job.attempt == held.attempt)
    if job := session.scalar(mine.with_for_update()):
        return job
    raise LeaseLostError


def end(session: Session, job: Job, status: JobStatus, failure: Failure | None = None) -> None:
    job.finished_at, job.error = now(session), failure.model_dump() if failure else None
    set_status(job, status)
    if job.kind == JobKind.ANNOTATE:
        destroy(session, job.id, Contents.SAMPLES)


def set_status(job: Job, status: JobStatus) -> None:
    job.status, job.phase = status, None
    if status not in (JobStatus.FAILED, JobStatus.CANCELLED):  # Those show how far the job got.
        job.progress = 1.0 if status == JobStatus.COMPLETED else 0.0

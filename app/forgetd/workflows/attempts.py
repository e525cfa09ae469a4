"""A worker's attempt at a job: claiming it, keeping its lease, and every way of ending without a result.

When a shared job meets a fault that any of its requests may have caused, each leaves for a job of its own.
"""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.fields import Failure
from forgetd.jobs import transitions
from forgetd.jobs.queries import running
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import lock_model
from forgetd.requests.schemas import EventType
from forgetd.requests.tables import ForgetRequest, Preview
from forgetd.service import Service
from forgetd.settings import Settings
from forgetd.workflows.filing import file_report
from forgetd.workflows.queueing import end_job, record_for, requeue, served_by, set_apart
from forgetd.workflows.trail import record

PAST_DEADLINE = Failure(
    code="deadline_exceeded", detail="The job ran for longer than FORGETD_JOB_DEADLINE_SECONDS allows."
)
_MOST_OUTAGES = 150  # With their pauses, about a day.
_WORKER_LOST = Failure(
    code="worker_lost", detail="The worker stopped renewing its lease; it may have crashed."
)


def claim(session: Session, worker_id: str, settings: Settings) -> Claim | None:
    """Raises `IntegrityError` if another worker claimed a job of the same model at the same moment."""
    if (job := transitions.start_next(session, worker_id, settings)) is None:
        return None
    for request in (served := served_by(session, job)):
        request.status = job.status
        record(session, request.id, EventType.STARTED, job_id=job.id, attempt=job.attempt)
    request_ids = tuple(request.id for request in served)
    return Claim(job.id, job.attempt, JobKind(job.kind), job.model_id, request_ids)


def requests_of(session: Session, held: Claim) -> list[ForgetRequest]:
    return served_by(session, session.get_one(Job, held.job_id))


def renew(session: Session, service: Service, held: Claim, phase: str | None, progress: float) -> bool:
    """Extend the lease. A job that is past its deadline fails instead, and the result is False."""
    job, moment = hold(session, held), now(session)
    if job.deadline_at and moment >= job.deadline_at:
        _fail(session, service, job, PAST_DEADLINE)
        return False
    job.lease_expires_at = moment + timedelta(seconds=service.settings.lease_seconds)
    job.phase, job.progress = phase, progress
    return True


def note_recipient(session: Session, held: Claim, host: str, request_ids: Collection[str] = ()) -> None:
    """Call before text is sent anywhere, so that it is on record however the job ends."""
    job = hold(session, held)
    session.execute(update(Preview).where(Preview.job_id == job.id).values(text_sent_to=host))
    session.execute(update(ForgetRequest).where(ForgetRequest.id.in_(request_ids)).values(text_sent_to=host))


def fail(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    _fail(session, service, hold(session, held), failure)


def fail_at_once(session: Session, service: Service, request: ForgetRequest, failure: Failure) -> None:
    """For a request that no job holds, and that cannot be run again."""
    _fail(session, service, set_apart(session, request), failure)


def give_up(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    """End an attempt that met a fault which may pass. The next one waits a little longer each time."""
    job = hold(session, held)
    job.run_after = now(session) + timedelta(seconds=min(2**job.lost_attempts, 60))
    _lose_attempt(session, service, job, failure)


def wait_out(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    """End an attempt that a full disk or an absent service has stopped, which is no fault of the job's."""
    job = hold(session, held)
    if job.outages >= _MOST_OUTAGES:
        _fail(session, service, job, failure)
        return
    job.run_after = now(session) + timedelta(seconds=min(2**job.outages, 600))
    job.outages, job.error = job.outages + 1, failure.model_dump()
    requeue(session, job)
    record_for(session, job, EventType.INTERRUPTED, error_code=failure.code)


def recover_expired(session: Session, service: Service) -> None:
    expired = running().where(Job.lease_expires_at < now(session))
    for job in session.scalars(expired.with_for_update(skip_locked=True)).all():
        _lose_attempt(session, service, job, _WORKER_LOST)


def recover_crashed(session: Session, service: Service, worker_id: str) -> bool:
    """For a supervisor that saw its worker die, and need not wait for the lease. False if it had no job."""
    jobs = session.scalars(running().where(Job.worker_id == worker_id).with_for_update()).all()
    for job in jobs:
        _lose_attempt(session, service, job, _WORKER_LOST)
    return bool(jobs)


def hand_back(session: Session, worker_id: str) -> None:
    """Queue a stopping worker's job again, at no cost to its attempts."""
    for job in session.scalars(running().where(Job.worker_id == worker_id).with_for_update()).all():
        requeue(session, job)
        record_for(session, job, EventType.INTERRUPTED, error_code="worker_stopped")


def _lose_attempt(session: Session, service: Service, job: Job, failure: Failure) -> None:
    record_for(session, job, EventType.INTERRUPTED, error_code=failure.code)
    job.lost_attempts, job.room = job.lost_attempts + 1, 0
    if _disband(session, job, failure):
        return
    if job.lost_attempts < service.settings.max_attempts:
        job.error = failure.model_dump()
        requeue(session, job)
    else:
        detail = f"Gave up after {job.lost_attempts} attempts. The last one: {failure.detail}"
        _fail(session, service, job, Failure(code="attempts_exhausted", detail=detail))


def _fail(session: Session, service: Service, job: Job, failure: Failure) -> None:
    if _disband(session, job, failure):
        return
    if job.model:
        lock_model(session, job.model)
    if job.model and job.kind == JobKind.PREPARE:
        job.model.status, job.model.error = ModelStatus.FAILED, failure.model_dump()
    end_job(session, job, JobStatus.FAILED, failure)
    for request in served_by(session, job):
        file_report(session, service.vault, request, failure)


def _disband(session: Session, job: Job, failure: Failure) -> bool:
    """Give each request of a shared job one of its own, so that a bad one cannot sink the rest."""
    if len(requests := served_by(session, job)) < 2:
        return False
    for request in requests:
        set_apart(session, request)
    end_job(session, job, JobStatus.FAILED, failure)
    return True

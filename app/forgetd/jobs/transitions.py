"""Every change to a job's state, and what it means for the job's requests and model.

    queued --claim--> running --finish, fail--> completed, failed
       ^                 |
       +-----------------+  give_up, wait_out, recover_expired, hand_back

    queued, running --cancel--> cancelled

A request follows its job, except that it can be `awaiting_review` between two jobs, and that the requests
of a shared job each end by their own result. One that is cancelled leaves for a job of its own, and so do
all when the job meets a fault that any one of them may have caused.

Each function works inside the caller's transaction. Locks are taken in the order job, model, request.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from forgetd.checks.schemas import CheckResult
from forgetd.checks.tables import DeploymentCheck
from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import LeaseLostError
from forgetd.events.schemas import Detail, EventType
from forgetd.events.trail import record
from forgetd.fields import Failure
from forgetd.jobs import sharing
from forgetd.jobs.queries import next_claimable, running
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job, JobRequest
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model, Version, lock_model, snapshot
from forgetd.previews.tables import Preview
from forgetd.reports.filing import file_report
from forgetd.reports.schema import Result
from forgetd.requests.schemas import RequestStatus
from forgetd.requests.tables import ForgetRequest
from forgetd.reviews.tables import Review
from forgetd.service import Service
from forgetd.settings import Settings
from forgetd.spans import Marks
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.vault.tables import Contents
from forgetd.vault.texts import destroy

PAST_DEADLINE = Failure(
    code="deadline_exceeded", detail="The job ran for longer than FORGETD_JOB_DEADLINE_SECONDS allows."
)
_MOST_OUTAGES = 150  # With their pauses, about a day.
_WORKER_LOST = Failure(
    code="worker_lost", detail="The worker stopped renewing its lease; it may have crashed."
)


@dataclass(frozen=True)
class Claim:
    """One attempt's right to write. It is void once the job has ended or been claimed again."""

    job_id: str
    attempt: int
    kind: JobKind
    model_id: str | None
    request_ids: tuple[str, ...]


class StaleParentError(Exception):
    """The model's head moved while a job was training from it."""


def enqueue(session: Session, kind: JobKind, model: Model | None) -> Job:
    """A job that serves no request."""
    job = _new_job(session, kind, model)
    session.flush()
    return job


def enqueue_requests(session: Session, model: Model, *requests: ForgetRequest) -> None:
    """Each joins its model's last waiting job, if it can. They may be new, and not yet added."""
    with session.no_autoflush:  # A new request has no job yet.
        kinds = [sharing.kind_of_sharing(session, request) for request in requests]
        job, kind = sharing.last_job(session, model) if any(kinds) else (None, None)
        moment, assigned = now(session), []
        for request, own in zip(requests, kinds, strict=True):
            if not (job and job.room and own == kind):
                job, kind = _new_job(session, JobKind.FORGET, model, moment), own
                job.room = sharing.MOST_REQUESTS if own else 1
            job.room -= 1
            assigned.append((request, job))
    _assign(session, *assigned)


def claim(session: Session, worker_id: str, settings: Settings) -> Claim | None:
    """Raises `IntegrityError` if another worker claimed a job of the same model at the same moment."""
    moment = now(session)
    job = session.scalar(
        next_claimable(moment, settings.worker_models).with_for_update(skip_locked=True, of=Job)
    )
    if job is None:
        return None
    job.attempt += 1
    job.worker_id, job.started_at = worker_id, moment
    job.lease_expires_at = moment + timedelta(seconds=settings.lease_seconds)
    job.deadline_at = moment + timedelta(seconds=settings.job_deadline_seconds)
    _set_status(session, job, JobStatus.RUNNING)
    _record(session, job, EventType.STARTED, attempt=job.attempt)
    served = tuple(request.id for request in _requests(session, job))
    return Claim(job.id, job.attempt, JobKind(job.kind), job.model_id, served)


def renew(session: Session, service: Service, held: Claim, phase: str | None, progress: float) -> bool:
    """Extend the lease. A job that is past its deadline fails instead, and the result is False."""
    job, moment = _hold(session, held), now(session)
    if job.deadline_at and moment >= job.deadline_at:
        _fail(session, service, job, PAST_DEADLINE)
        return False
    job.lease_expires_at = moment + timedelta(seconds=service.settings.lease_seconds)
    job.phase, job.progress = phase, progress
    return True


def finish_preparing(session: Session, held: Claim, base: Snapshot, dtype: str, revision: str | None) -> None:
    job = _hold(session, held)
    _advance_head(session, job, None, base)
    model = session.get_one(Model, job.model_id)
    model.status, model.dtype, model.revision = ModelStatus.READY, dtype, revision
    _end(session, job, JobStatus.COMPLETED)


def finish_forgetting(
    session: Session,
    service: Service,
    held: Claim,
    results: Mapping[str, Result],
    new_version: Snapshot | None,
) -> None:
    """End the job, store each request's report and move the model's head: all of it, or none.

    A request without a result could not share the version, and is queued again alone.
    """
    job = _hold(session, held)
    lock_model(session, session.get_one(Model, job.model_id))
    for request in _requests(session, job):
        if request.id not in results:
            _set_apart(session, request)
    if new_version:
        _advance_head(session, job, next(iter(results.values())).model.version_before, new_version)
    errors = [result.error for result in results.values()]
    if errors and all(errors):
        _end(session, job, JobStatus.FAILED, errors[0])
    else:
        _end(session, job, JobStatus.COMPLETED)
    for request in _requests(session, job):
        result = results[request.id]
        if result.error:
            request.status, request.error = RequestStatus.FAILED, result.error.model_dump()
        else:
            request.outcome, request.model_version = result.outcome, result.model.version_after
        request.skipped_samples = result.skipped_samples
        file_report(session, service.vault, request, result)


def finish_preview(session: Session, held: Claim, marks: Marks) -> None:
    job = _hold(session, held)
    session.execute(update(Preview).where(Preview.job_id == job.id).values(marks=marks.model_dump()))
    _end(session, job, JobStatus.COMPLETED)


def finish_check(session: Session, held: Claim, result: CheckResult) -> None:
    job = _hold(session, held)
    session.execute(update(DeploymentCheck).filter_by(job_id=job.id).values(result=result.model_dump()))
    _end(session, job, JobStatus.COMPLETED)


def restore(session: Session, model: Model, old: Version) -> Version:
    """A new head with an old version's files. Raises `IntegrityError` if the model has a running job."""
    job = _new_job(session, JobKind.ROLLBACK, model)
    job.status, job.started_at = JobStatus.RUNNING, job.created_at
    session.flush()  # Until the transaction ends, no worker can claim a job of this model.
    lock_model(session, model)
    files = Snapshot(folder_of(job.id, job.attempt), snapshot(old).files)
    version = _advance_head(session, job, model.head_version, files)
    version.restores = old.number
    _end(session, job, JobStatus.COMPLETED)
    return version


def fail_at_once(session: Session, service: Service, request: ForgetRequest, failure: Failure) -> None:
    """For a request that no job holds, and that cannot be run again."""
    _fail(session, service, _set_apart(session, request), failure)


def hold_for_review(session: Session, held: Claim, marks: Marks) -> None:
    """The job ends here, so a request that waits for a person blocks no other. Approval makes a new job."""
    job = _hold(session, held)
    _end(session, job, JobStatus.COMPLETED)
    for request in _requests(session, job):
        request.status, request.finished_at = RequestStatus.AWAITING_REVIEW, None
        session.merge(Review(request_id=request.id, marks=marks.model_dump()))
    _record(session, job, EventType.AWAITING_REVIEW)


def end_by_hand(session: Session, service: Service, request: ForgetRequest, status: RequestStatus) -> None:
    """For a request that no job holds."""
    request.status, request.finished_at, request.error = status, now(session), None
    if status == RequestStatus.REJECTED:
        file_report(session, service.vault, request, None)


def note_recipient(session: Session, held: Claim, host: str, request_ids: Collection[str] = ()) -> None:
    """Call before text is sent anywhere, so that it is on record however the job ends."""
    job = _hold(session, held)
    session.execute(update(Preview).where(Preview.job_id == job.id).values(text_sent_to=host))
    session.execute(update(ForgetRequest).where(ForgetRequest.id.in_(request_ids)).values(text_sent_to=host))


def fail(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    _fail(session, service, _hold(session, held), failure)


def give_up(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    """End an attempt that met a fault which may pass. The next one waits a little longer each time."""
    job = _hold(session, held)
    job.run_after = now(session) + timedelta(seconds=min(2**job.lost_attempts, 60))
    _lose_attempt(session, service, job, failure)


def wait_out(session: Session, service: Service, held: Claim, failure: Failure) -> None:
    """End an attempt that a full disk or an absent service has stopped, which is no fault of the job's."""
    job = _hold(session, held)
    if job.outages >= _MOST_OUTAGES:
        _fail(session, service, job, failure)
        return
    job.run_after = now(session) + timedelta(seconds=min(2**job.outages, 600))
    job.outages, job.error = job.outages + 1, failure.model_dump()
    _set_status(session, job, JobStatus.QUEUED)
    _record(session, job, EventType.INTERRUPTED, error_code=failure.code)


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
        _set_status(session, job, JobStatus.QUEUED)
        _record(session, job, EventType.INTERRUPTED, error_code="worker_stopped")


def cancel(session: Session, request: ForgetRequest) -> bool:
    """Takes effect at once: a running attempt's claim is void, so it can no longer publish."""
    job = session.get_one(Job, request.job_id, with_for_update=True, populate_existing=True)
    session.refresh(request)
    if request.job_id != job.id or job.status not in (JobStatus.QUEUED, JobStatus.RUNNING):
        return False
    if len(_requests(session, job)) > 1:
        session.delete(session.get_one(JobRequest, (job.id, request.id)))
        own = _set_apart(session, request)
        _set_status(session, job, JobStatus.QUEUED)  # The others start again without it.
        job = own
    _end(session, job, JobStatus.CANCELLED)
    return True


def _new_job(session: Session, kind: JobKind, model: Model | None, moment: datetime | None = None) -> Job:
    job = Job(id=new_id("job"), kind=kind, model=model, status=JobStatus.QUEUED, progress=0.0)
    job.created_at = job.run_after = moment or now(session)
    session.add(job)
    return job


def _assign(session: Session, *assigned: tuple[ForgetRequest, Job]) -> None:
    for request, job in assigned:
        request.job, request.status = job, JobStatus.QUEUED
        request.error = request.finished_at = request.outcome = None
        request.model_version = request.skipped_samples = None
        session.add(request)
    session.flush()
    session.execute(insert(JobRequest), [{"job_id": job.id, "request_id": one.id} for one, job in assigned])


def _set_apart(session: Session, request: ForgetRequest) -> Job:
    _assign(session, (request, job := _new_job(session, JobKind.FORGET, request.model)))
    return job


def _disband(session: Session, job: Job, failure: Failure) -> bool:
    """Give each request of a shared job one of its own, so that a bad one cannot sink the rest."""
    if len(requests := _requests(session, job)) < 2:
        return False
    for request in requests:
        _set_apart(session, request)
    _end(session, job, JobStatus.FAILED, failure)
    return True


def _hold(session: Session, held: Claim) -> Job:
    """The fence. The row stays locked until the transaction ends, so the check cannot go stale."""
    mine = running().where(Job.id == held.job_id, Job.attempt == held.attempt)
    if job := session.scalar(mine.with_for_update()):
        return job
    raise LeaseLostError


def _advance_head(session: Session, job: Job, parent: int | None, new: Snapshot) -> Version:
    number = 0 if parent is None else parent + 1
    swap = update(Model).where(Model.id == job.model_id, Model.head_version == parent)
    if session.scalar(swap.values(head_version=number).returning(Model.id)) is None:
        raise StaleParentError
    version = Version(model_id=job.model_id, number=number, parent=parent, job_id=job.id)
    version.folder, version.digest, version.created_at = new.folder, new.digest, now(session)
    version.files = [file.model_dump() for file in new.files]
    session.add(version)
    return version


def _lose_attempt(session: Session, service: Service, job: Job, failure: Failure) -> None:
    _record(session, job, EventType.INTERRUPTED, error_code=failure.code)
    job.lost_attempts, job.room = job.lost_attempts + 1, 0
    if _disband(session, job, failure):
        return
    if job.lost_attempts < service.settings.max_attempts:
        job.error = failure.model_dump()
        _set_status(session, job, JobStatus.QUEUED)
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
    _end(session, job, JobStatus.FAILED, failure)
    for request in _requests(session, job):
        file_report(session, service.vault, request, failure)


def _end(session: Session, job: Job, status: JobStatus, failure: Failure | None = None) -> None:
    job.finished_at, job.error = now(session), failure.model_dump() if failure else None
    _set_status(session, job, status)
    for request in _requests(session, job):
        request.finished_at, request.error = job.finished_at, job.error
    if job.kind == JobKind.ANNOTATE:
        destroy(session, job.id, Contents.SAMPLES)


def _set_status(session: Session, job: Job, status: JobStatus) -> None:
    job.status, job.phase = status, None
    if status not in (JobStatus.FAILED, JobStatus.CANCELLED):  # Those show how far the job got.
        job.progress = 1.0 if status == JobStatus.COMPLETED else 0.0
    for request in _requests(session, job):
        request.status = status


def _record(session: Session, job: Job, kind: EventType, **details: Detail) -> None:
    for request in _requests(session, job):
        record(session, request.id, kind, None, job_id=job.id, **details)


def _requests(session: Session, job: Job) -> list[ForgetRequest]:
    served = select(ForgetRequest).where(ForgetRequest.job_id == job.id)
    return list(session.scalars(served.order_by(ForgetRequest.id)))


def requests_of(session: Session, held: Claim) -> list[ForgetRequest]:
    return _requests(session, session.get_one(Job, held.job_id))

"""Making a job's files the new head of its model, in the commit that ends the job."""

from collections.abc import Mapping

from sqlalchemy import update
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model, Version, lock_model
from forgetd.reports.schema import Result
from forgetd.requests.schemas import RequestStatus
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot
from forgetd.workflows.catching_up import catch_up
from forgetd.workflows.filing import file_report
from forgetd.workflows.queueing import end_job, served_by, set_apart


class StaleParentError(Exception):
    """The model's head moved while a job was training from it."""


def finish_preparing(session: Session, held: Claim, base: Snapshot, dtype: str, revision: str | None) -> None:
    job = hold(session, held)
    advance_head(session, job, None, base)
    model = session.get_one(Model, job.model_id)
    model.status, model.dtype, model.revision = ModelStatus.READY, dtype, revision
    lock_model(session, model)
    catch_up(session, model)
    end_job(session, job, JobStatus.COMPLETED)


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
    job = hold(session, held)
    lock_model(session, model := session.get_one(Model, job.model_id))
    for request in served_by(session, job):
        if request.id not in results:
            set_apart(session, request)
    if new_version:
        advance_head(session, job, next(iter(results.values())).model.version_before, new_version)
    errors = [result.error for result in results.values()]
    if errors and all(errors):
        end_job(session, job, JobStatus.FAILED, errors[0])
    else:
        end_job(session, job, JobStatus.COMPLETED)
    for request in served_by(session, job):
        result = results[request.id]
        if result.error:
            request.status, request.error = RequestStatus.FAILED, result.error.model_dump()
        else:
            request.outcome, request.model_version = result.outcome, result.model.version_after
        request.skipped_samples = result.skipped_samples
        file_report(session, service.vault, request, result)
    catch_up(session, model, served_by(session, job))


def advance_head(session: Session, job: Job, parent: int | None, new: Snapshot) -> Version:
    number = 0 if parent is None else parent + 1
    swap = update(Model).where(Model.id == job.model_id, Model.head_version == parent)
    if session.scalar(swap.values(head_version=number).returning(Model.id)) is None:
        raise StaleParentError
    version = Version(model_id=job.model_id, number=number, parent=parent, job_id=job.id)
    version.folder, version.digest, version.created_at = new.folder, new.digest, now(session)
    version.files = [file.model_dump() for file in new.files]
    session.add(version)
    return version

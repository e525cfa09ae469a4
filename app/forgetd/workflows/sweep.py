"""The housekeeping that every worker does beside its jobs, so that no crash needs an operator."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy import func, select

from forgetd.database.connection import now
from forgetd.jobs import workers
from forgetd.jobs.queries import next_claimable
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.rules import apply_retention, free_pruned
from forgetd.models.tables import Export, Version
from forgetd.repeating import repeating
from forgetd.service import Service
from forgetd.workflows.attempts import recover_expired


@contextmanager
def sweeping(service: Service, worker_id: str) -> Iterator[None]:
    """Sweep for as long as the block runs. The store has a thread of its own: a slow bucket delays no job."""
    lease = service.settings.lease_seconds
    tidy = partial(tidy_store, service)
    with repeating(partial(sweep, service, worker_id), min(lease / 3, 5)), repeating(tidy, lease):
        yield


def sweep(service: Service, worker_id: str) -> None:
    with service.database.write() as session:
        workers.check_in(session, worker_id)
        recover_expired(session, service)
    wake_if_needed(service)


def wake_if_needed(service: Service) -> None:
    """Send a wake-up if there is a job that this worker could run."""
    if service.broker is None:
        return
    models = service.settings.worker_models
    with service.database.read() as session:
        if (job := session.scalar(next_claimable(now(session), models))) is None:
            return
        model = job.model.name if job.model else next(iter(models), None)
    service.broker.wake(model)


def tidy_store(service: Service) -> None:
    remove_orphans(service)
    apply_retention(service)
    free_pruned(service)


def remove_orphans(service: Service) -> None:
    """Delete the folders of attempts that ended without publishing."""
    with service.database.read() as session:
        published = {*session.scalars(select(Version.folder)), *session.scalars(select(Export.folder))}
    for folder, job_id, attempt in service.store.attempts():
        if folder in published:
            continue
        with service.database.read() as session:
            # One statement, so that a publishing commit is seen whole or not at all.
            own = func.coalesce(Version.folder, Export.folder).label("folder")
            state = select(Job.status, Job.attempt, own).select_from(Job).where(Job.id == job_id)
            state = state.outerjoin(Version, Version.job_id == Job.id).outerjoin(
                Export, Export.job_id == Job.id
            )
            known = session.execute(state).one_or_none()
        # An attempt that this database has never heard of may be a version in another one: leave it.
        if known is None or attempt > known.attempt:
            continue
        if known.folder != folder and (known.status, known.attempt) != (JobStatus.RUNNING, attempt):
            service.store.objects.delete_folder(folder)

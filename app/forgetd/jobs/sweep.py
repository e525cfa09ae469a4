"""The housekeeping that every worker does beside its jobs, so that no crash needs an operator."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import select

from forgetd.database.connection import now
from forgetd.jobs import transitions, workers
from forgetd.jobs.queries import next_claimable
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.tables import Version
from forgetd.service import Service

log = structlog.get_logger(__name__)


@contextmanager
def sweeping(service: Service, worker_id: str) -> Iterator[None]:
    """Sweep from a thread for as long as the block runs."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                sweep(service, worker_id)
            except Exception:
                log.exception("sweep failed")
            stop.wait(min(service.settings.lease_seconds / 3, 5))

    thread = threading.Thread(target=repeat, name="sweep", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def sweep(service: Service, worker_id: str) -> None:
    with service.database.write() as session:
        workers.check_in(session, worker_id)
        transitions.recover_expired(session, service.settings)
    wake_if_needed(service)
    remove_orphans(service)


def wake_if_needed(service: Service) -> None:
    """Send a wake-up if a job could run and none is on its way."""
    if service.broker is None:
        return
    with service.database.read() as session:
        work_waits = session.scalar(next_claimable(now(session))) is not None
    if work_waits and service.broker.waiting() == 0:
        service.broker.wake()


def remove_orphans(service: Service) -> None:
    """Delete the folders of attempts that ended without publishing."""
    with service.database.read() as session:
        published = set(session.scalars(select(Version.folder)))
    for path, job_id, attempt in service.store.folders():
        if path.name in published:
            continue
        with service.database.read() as session:
            # One statement, so that a publishing commit is seen whole or not at all.
            state = select(Job.status, Job.attempt, Version.folder).outerjoin(Version).where(Job.id == job_id)
            known = session.execute(state).one_or_none()
        # An attempt that this database has never heard of may be a version in another one: leave it.
        if known is None or attempt > known.attempt:
            continue
        if known.folder != path.name and (known.status, known.attempt) != (JobStatus.RUNNING, attempt):
            shutil.rmtree(path, ignore_errors=True)

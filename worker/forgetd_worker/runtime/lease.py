"""Holding a job: a thread renews the lease and saves progress while the work runs."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from forgetd.errors import LeaseLostError
from forgetd.jobs.transitions import Claim
from forgetd.service import Service
from forgetd.workflows import attempts
from forgetd_worker.progress import interrupted_by

log = structlog.get_logger(__name__)
_STUCK_AFTER_SECONDS = 120


@dataclass
class Lease:
    phase: str | None = None
    progress: float = 0.0
    lost_at: float | None = None

    def checkpoint(self, phase: str, progress: float) -> None:
        """The work's progress listener."""
        self.check()
        self.phase, self.progress = phase, max(self.progress, round(progress, 4))

    def check(self) -> None:
        """Raising here is how a cancelled or taken-over job stops."""
        if self.lost_at is not None:
            raise LeaseLostError


@contextmanager
def holding(service: Service, held: Claim) -> Iterator[Lease]:
    lease, stop = Lease(), threading.Event()
    thread = threading.Thread(target=_keep, args=(service, held, lease, stop), name="lease", daemon=True)
    thread.start()
    try:
        with interrupted_by(lease.check):
            yield lease
    finally:
        stop.set()
        thread.join()


def _keep(service: Service, held: Claim, lease: Lease, stop: threading.Event) -> None:
    while not stop.wait(min(service.settings.lease_seconds / 4, 0.5)):
        if lease.lost_at is None:
            if not _renew(service, held, lease):
                lease.lost_at = time.monotonic()
        elif time.monotonic() - lease.lost_at > _STUCK_AFTER_SECONDS:
            # A thread cannot be interrupted inside a library call. The supervisor starts a new process.
            log.error("the job does not stop, so the worker exits", job_id=held.job_id)
            os._exit(os.EX_SOFTWARE)


def _renew(service: Service, held: Claim, lease: Lease) -> bool:
    try:
        with service.database.write() as session:
            return attempts.renew(session, service, held, lease.phase, lease.progress)
    except LeaseLostError:
        return False
    except Exception as error:
        # The database may be back before the lease runs out. If not, the fence protects the job.
        log.warning("lease not renewed", job_id=held.job_id, error=type(error).__name__)
        return True

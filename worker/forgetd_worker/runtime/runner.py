"""Claim a job, run it, and record how it ended. Both kinds of worker do exactly this."""

import gc
import os
import time
from contextlib import suppress

import structlog
import torch
from sqlalchemy.exc import IntegrityError

from forgetd.database.connection import is_away
from forgetd.errors import JobError, LeaseLostError, UnavailableError
from forgetd.fields import Failure
from forgetd.jobs.schemas import JobKind
from forgetd.jobs.transitions import Claim
from forgetd.jobs.workers import add_phases
from forgetd.service import Service
from forgetd.workflows import attempts
from forgetd.workflows.sweep import remove_orphans
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.progress import Progress, Stopwatch
from forgetd_worker.runtime.audit_job import run_audit_job
from forgetd_worker.runtime.export_job import run_export_job
from forgetd_worker.runtime.forget_job import run_forget_job
from forgetd_worker.runtime.heap import reusing_memory
from forgetd_worker.runtime.lease import holding
from forgetd_worker.runtime.other_jobs import run_check_job, run_prepare_job, run_preview_job
from forgetd_worker.runtime.work import Loaded
from forgetd_worker.weights import capacity
from forgetd_worker.weights.copies import Copies
from forgetd_worker.weights.files import DISK_FAULTS
from forgetd_worker.weights.language_model import silence_libraries
from forgetd_worker.weights.workspace import ModelCache

log = structlog.get_logger(__name__)
_WARY_SECONDS = 3600  # The memory that was missing may have been another process's.
_JOBS = {
    JobKind.PREPARE: run_prepare_job,
    JobKind.FORGET: run_forget_job,
    JobKind.ANNOTATE: run_preview_job,
    JobKind.CHECK: run_check_job,
    JobKind.AUDIT: run_audit_job,
    JobKind.EXPORT: run_export_job,
}


class Runner:
    def __init__(self, service: Service) -> None:
        self.service = service
        device = service.settings.device
        copies = Copies(service.store, service.settings.scratch_path)
        self.loaded = Loaded(ModelCache(copies, device), Annotator(service.settings.annotation, device))
        # By model, the share of the usual batch that fitted, and until when it holds.
        self._shares: dict[str | None, tuple[float, float]] = {}
        silence_libraries()

    def run_next(self, worker_id: str) -> bool:
        """Run one job if there is one. Never raises: a job that cannot be ended is left to its lease."""
        try:
            if held := self.claim(worker_id):
                self.run(held)
            return held is not None
        except Exception as error:
            log.exception("the job table could not be updated", code=getattr(error, "code", None))
            time.sleep(1)  # The next try would most likely end the same way.
            return False

    def claim(self, worker_id: str) -> Claim | None:
        while True:
            try:
                with self.service.database.write() as session:
                    if held := attempts.claim(session, worker_id, self.service.settings):
                        self.service.vault.master.current(session)  # Without it, leave the job to others.
                    return held
            except IntegrityError:  # Another worker has just taken that model; look at the others.
                continue

    def run(self, held: Claim) -> None:
        known_as, stopwatch = {"job_id": held.job_id, "request_ids": held.request_ids}, Stopwatch()
        with structlog.contextvars.bound_contextvars(**known_as, attempt=held.attempt):
            log.info("job started", kind=held.kind.value)
            try:
                self._attempt(held, stopwatch)
            except LeaseLostError:
                log.info("job stopped: it was cancelled, taken over or past its deadline")
            stopwatch("", 1.0)
            with self.service.database.write() as session:
                add_phases(session, stopwatch.seconds)
            with suppress(UnavailableError):  # The sweep will do it.
                remove_orphans(self.service)

    def _attempt(self, held: Claim, stopwatch: Stopwatch) -> None:
        try:
            with holding(self.service, held) as lease, reusing_memory():
                outcome = self._within_memory(held, Progress(lease.checkpoint).timed_by(stopwatch))
            log.info("job ended", outcome=outcome)
        except LeaseLostError:
            raise
        except JobError as error:
            log.warning("job failed", code=error.code)
            with self.service.database.write() as session:
                attempts.fail(session, self.service, held, Failure(code=error.code, detail=error.detail))
        except Exception as error:
            log.exception("attempt failed")
            self.loaded.clear()
            outage = _as_an_outage(error)
            with self.service.database.write() as session:
                end = attempts.wait_out if outage else attempts.give_up
                end(session, self.service, held, outage or _describe(error))

    def _within_memory(self, held: Claim, progress: Progress) -> str:
        """Run the job again with every batch halved, for as long as it runs out of memory."""
        share, until = self._shares.get(held.model_id, (1.0, 0.0))
        share = share if time.monotonic() < until else 1.0
        while True:
            try:
                with capacity.limited_to(share):
                    return _JOBS[held.kind](self.service, held, self.loaded, progress)
            except Exception as error:
                if not capacity.is_out_of_memory(error) or share <= capacity.SMALLEST_SHARE:
                    raise
            finally:
                self.loaded.cache.copies.discard_draft()
            log.warning("out of memory, so the batches are halved", share=(share := share / 2))
            self._shares[held.model_id] = share, time.monotonic() + _WARY_SECONDS
            self.loaded.clear()
            gc.collect()  # The traceback held the tensors of the pass that failed.
            torch.cuda.empty_cache()


def _as_an_outage(error: Exception) -> Failure | None:
    if capacity.is_out_of_memory(error):
        return None
    if isinstance(error, UnavailableError) and error.code != "out_of_memory":
        return Failure(code=error.code, detail=error.detail)
    if is_away(error):
        return Failure(code="database_unavailable", detail="The worker could not use the database.")
    if isinstance(error, OSError) and error.errno in DISK_FAULTS:
        detail = f"The worker met a system error: {os.strerror(error.errno)}."
        return Failure(code="storage_error", detail=detail)
    return None


def _describe(error: Exception) -> Failure:
    """From the error's type alone, because its message may quote a sample."""
    if isinstance(error, UnavailableError):
        return Failure(code=error.code, detail=error.detail)
    if capacity.is_out_of_memory(error):
        return Failure(code="out_of_memory", detail="The worker ran out of memory, even one row at a time.")
    detail = f"The worker met a {type(error).__name__}; its log says where."
    return Failure(code="internal_error", detail=detail)

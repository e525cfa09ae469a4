"""Going back to an old version's weights. The line of versions stays one: they become a new head."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import exists, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.errors import ConflictError, GoneError
from forgetd.fields import Failure
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.jobs.transitions import occupy
from forgetd.keys.schemas import Caller
from forgetd.models.schemas import Rollback, RollbackPlan, RolledBack
from forgetd.models.standby import Standby, set_standby
from forgetd.models.tables import Model, Version, snapshot
from forgetd.reports.queries import IS_HONOURED
from forgetd.reports.tables import StoredReport
from forgetd.requests import ledger
from forgetd.requests.schemas import EventType, RequestStatus
from forgetd.requests.tables import Event, ForgetRequest
from forgetd.service import Service
from forgetd.signing.statements import sha256_of
from forgetd.signing.verifying import Verified
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.workflows.amend import cancel_job
from forgetd.workflows.attempts import fail_at_once
from forgetd.workflows.catching_up import catch_up
from forgetd.workflows.publish import advance_head
from forgetd.workflows.queueing import end_job, enqueue_requests
from forgetd.workflows.trail import record
from forgetd.workflows.versions import find_version

_NOT_KEPT = Failure(
    code="undone_by_rollback",
    detail="A rollback undid this request, and its samples were deleted. Send them as a new request. "
    "The model waits for this one, so an admin must then run `forgetd models serve-head`.",
)
_NAMED_IN_AN_ERROR = 20
_BUSY = "The model has a running job. Let it end, or cancel its requests"
# It may now ask for more than its earlier report covers.
_WAS_MENDED = exists().where(
    Event.request_id == ForgetRequest.id, ledger.IS_A_MENDING, Event.at > StoredReport.created_at
)


def plan(service: Service, name: str, number: int) -> RollbackPlan:
    with service.database.read() as session:
        old = _restorable(find_version(session, name, number))
        return _plan(old, old.model.head_version, _effects(session, old))


def roll_back(service: Service, name: str, number: int, api_key_id: str, asked: Rollback) -> RolledBack:
    """The requests that it undoes no longer read `completed`, from the same commit that moves the head.

    Until they do again, the version that honours them is served.
    """
    with service.database.read() as session:
        files = snapshot(_restorable(find_version(session, name, number))).files
    if not all(map(service.store.holds, files)):
        raise ConflictError("file_missing", "The model store lacks a file of this version")
    try:
        with service.database.write() as session:
            old = find_version(session, name, number)
            session.refresh(old, with_for_update=True)  # Pruning must wait, or else has come first.
            new = restore(session, old.model, _restorable(old))
            effects = _effects(session, old, lock=True)
            if asked.confirm != (agreed := _plan(old, new.parent, effects)).confirmation:
                raise _unconfirmed(agreed, asked)
            if any(not (request.awaited or request.outcome) for request in effects.reinstated):
                set_standby(old.model, Standby.NONE)  # Only the restored weights hold that one.
            for request, report in effects.reinstated.items():
                _reinstate(session, request, report, api_key_id)
            for request in effects.undone:
                _queue_again(session, service, request, api_key_id, new.number)
            if old.model.standby is None:
                set_standby(old.model, Standby.VERSION, new.parent)
            catch_up(session, old.model)
            return RolledBack(**dict(agreed), version=new.number)
    except IntegrityError:
        raise ConflictError("model_busy", _BUSY) from None


def restore(session: Session, model: Model, old: Version) -> Version:
    """A new head with an old version's files. Raises `IntegrityError` if the model has a running job."""
    job = occupy(session, model)
    files = Snapshot(folder_of(job.id, job.attempt), snapshot(old).files)
    version = advance_head(session, job, model.head_version, files)
    version.restores = old.number
    end_job(session, job, JobStatus.COMPLETED)
    return version


def _restorable(version: Version) -> Version:
    if version.pruned_at:
        raise GoneError("version_pruned", "This version was pruned, so it cannot be restored")
    if version.number == version.model.head_version:
        raise ConflictError("wrong_state", "This version is the current one")
    return version


def ancestry(session: Session, model_id: str, number: int | None) -> set[int]:
    """The version, and those whose erasures its weights hold."""
    links = select(Version.number, Version.parent, Version.restores).filter_by(model_id=model_id)
    line = session.execute(links)
    origins = {row.number: row.parent if row.restores is None else row.restores for row in line}
    found = set()
    while number is not None:
        found.add(number)
        number = origins[number]
    return found


def is_undone(service: Service, report: Verified, caller: Caller) -> bool | None:
    """Whether the head no longer descends from what a report signs. None if that cannot be said."""
    with service.database.read() as session:
        request = session.get(ForgetRequest, report.request_id)
        if not (request and caller.sees(request.model.name)):
            return None
        held = ancestry(session, request.model_id, request.model.head_version)
        return report.outcome in ledger.HONOURED and report.version not in held


@dataclass(frozen=True)
class _Effects:
    undone: list[ForgetRequest]
    reinstated: dict[ForgetRequest, StoredReport]  # each with its report on the restored weights


def _effects(session: Session, old: Version, *, lock: bool = False) -> _Effects:
    """`not_memorized` counts too: it was found of other weights, perhaps thanks to an earlier erasure."""
    held = ancestry(session, old.model_id, old.number)
    own = select(ForgetRequest).filter_by(model_id=old.model_id).order_by(ForgetRequest.id)
    is_elsewhere = ForgetRequest.model_version.not_in(held)
    done = own.where(ForgetRequest.outcome.in_(ledger.HONOURED), is_elsewhere)
    undone = session.scalars(done.with_for_update() if lock else done).all()
    once_held = own.add_columns(StoredReport).where(
        ledger.WAS_UNDONE,
        ~_WAS_MENDED,
        ForgetRequest.outcome.is_(None) | is_elsewhere,
        StoredReport.request_id == ForgetRequest.id,
        IS_HONOURED,
        StoredReport.body["model"]["version_after"].as_integer().in_(held),
    )
    reinstated = {row[0]: row[1] for row in session.execute(once_held.order_by(StoredReport.created_at))}
    return _Effects([request for request in undone if request not in reinstated], reinstated)


def _plan(old: Version, head: int | None, effects: _Effects) -> RollbackPlan:
    ids = [request.id for request in effects.undone]
    lost = [request.id for request in effects.undone if request.samples_deleted_at]
    confirmation = hashlib.sha256(repr((old.model_id, old.number, head, ids, lost)).encode()).hexdigest()[:16]
    touched = (*effects.undone, *effects.reinstated)
    return RollbackPlan(
        restores=old.number,
        undone=ids,
        cannot_requeue=lost,
        reinstated=[request.id for request in effects.reinstated],
        references={request.id: request.external_id for request in touched if request.external_id},
        confirmation=confirmation,
    )


def _unconfirmed(agreed: RollbackPlan, asked: Rollback) -> ConflictError:
    named = ", ".join(agreed.undone[:_NAMED_IN_AN_ERROR])
    named += " and more" if len(agreed.undone) > _NAMED_IN_AN_ERROR else ""
    return ConflictError(
        "plan_changed" if asked.confirm else "confirmation_required",
        f"This would undo {len(agreed.undone)} completed requests ({named or 'none'}), of which "
        f"{len(agreed.cannot_requeue)} cannot be queued again. To go on, send `{agreed.confirmation}`",
        ["confirm"],
    )


def _queue_again(session: Session, service: Service, request: ForgetRequest, key_id: str, head: int) -> None:
    record(session, request.id, EventType.UNDONE, key_id, model_version=head)
    ledger.suspend(session, request.id)
    request.awaited = True
    if request.samples_deleted_at:
        fail_at_once(session, service, request, _NOT_KEPT)
    else:
        enqueue_requests(session, request.model, request)


def _reinstate(session: Session, request: ForgetRequest, report: StoredReport, key_id: str) -> None:
    """Run again, it would find nothing, and its report would say that the model never held the facts."""
    # A worker that is claiming its job waits for this transaction, which must then not wait for it.
    if not session.scalar(select(Job.id).filter_by(id=request.job_id).with_for_update(skip_locked=True)):
        raise ConflictError("model_busy", _BUSY)
    cancel_job(session, request)
    body = report.body
    request.job, request.status = session.get_one(Job, report.job_id), RequestStatus.COMPLETED
    request.outcome, request.model_version = body["outcome"], body["model"]["version_after"]
    request.skipped_samples, request.error = body.get("skipped_samples"), None
    request.finished_at, request.awaited = now(session), False
    if request.outcome == "unlearned":
        ledger.resume(session, request, body["model"]["version_after"])
    else:
        ledger.suspend(session, request.id)
    signed = {"job_id": report.job_id, "report_sha256": sha256_of(body), "outcome": request.outcome}
    details = {"error_code": None, "model_version": request.model_version, "reinstated": True}
    record(session, request.id, EventType.COMPLETED, key_id, **signed, **details)

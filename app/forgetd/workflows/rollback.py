"""Going back to an old version's weights. The line of versions stays one: they become a new head."""

import hashlib

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.errors import ConflictError, GoneError
from forgetd.fields import Failure
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.transitions import new_job
from forgetd.models.schemas import Rollback, RollbackPlan, RolledBack
from forgetd.models.tables import Model, Version, lock_model, snapshot
from forgetd.requests import ledger
from forgetd.requests.event_schemas import EventType
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.workflows.attempts import fail_at_once
from forgetd.workflows.publish import advance_head
from forgetd.workflows.queueing import end_job, enqueue_requests
from forgetd.workflows.trail import record
from forgetd.workflows.versions import find_version

_NOT_KEPT = Failure(
    code="undone_by_rollback",
    detail="A rollback undid this request, and its samples were deleted. Send them as a new request.",
)
_NAMED_IN_AN_ERROR = 20


def plan(service: Service, name: str, number: int) -> RollbackPlan:
    with service.database.read() as session:
        old = _restorable(find_version(session, name, number))
        return _plan(old, old.model.head_version, _undone(session, old))


def roll_back(service: Service, name: str, number: int, api_key_id: str, asked: Rollback) -> RolledBack:
    """The requests that it undoes no longer read `completed`, from the same commit that moves the head."""
    with service.database.read() as session:
        files = snapshot(_restorable(find_version(session, name, number))).files
    if not all(map(service.store.holds, files)):
        raise ConflictError("file_missing", "The model store lacks a file of this version")
    try:
        with service.database.write() as session:
            old = find_version(session, name, number)
            session.refresh(old, with_for_update=True)  # Pruning must wait, or else has come first.
            new = restore(session, old.model, _restorable(old))
            undone = _undone(session, old, lock=True)
            if asked.confirm != (agreed := _plan(old, new.parent, undone)).confirmation:
                raise _unconfirmed(agreed, asked)
            for request in undone:
                _queue_again(session, service, request, api_key_id, new.number)
            return RolledBack(**dict(agreed), version=new.number)
    except IntegrityError:
        raise ConflictError(
            "model_busy", "The model has a running job. Let it end, or cancel its requests"
        ) from None


def restore(session: Session, model: Model, old: Version) -> Version:
    """A new head with an old version's files. Raises `IntegrityError` if the model has a running job."""
    job = new_job(session, JobKind.ROLLBACK, model)
    job.status, job.started_at = JobStatus.RUNNING, job.created_at
    session.flush()  # Until the transaction ends, no worker can claim a job of this model.
    lock_model(session, model)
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


def _undone(session: Session, old: Version, *, lock: bool = False) -> list[ForgetRequest]:
    """`not_memorized` counts too: it was found of other weights, perhaps thanks to an earlier erasure."""
    line = select(Version.number, Version.parent, Version.restores).filter_by(model_id=old.model_id)
    origins = {
        version.number: version.parent if version.restores is None else version.restores
        for version in session.execute(line)
    }
    ancestors, number = set(), old.number
    while number is not None:
        ancestors.add(number)
        number = origins[number]
    done = select(ForgetRequest).where(
        ForgetRequest.model_id == old.model_id,
        ForgetRequest.outcome.in_(("unlearned", "not_memorized")),
        ForgetRequest.model_version.in_(origins.keys() - ancestors),
    )
    return list(session.scalars((done.with_for_update() if lock else done).order_by(ForgetRequest.id)))


def _plan(old: Version, head: int | None, undone: list[ForgetRequest]) -> RollbackPlan:
    ids = [request.id for request in undone]
    lost = [request.id for request in undone if request.samples_deleted_at]
    confirmation = hashlib.sha256(repr((old.model_id, old.number, head, ids, lost)).encode()).hexdigest()[:16]
    return RollbackPlan(restores=old.number, undone=ids, cannot_requeue=lost, confirmation=confirmation)


def _unconfirmed(agreed: RollbackPlan, asked: Rollback) -> ConflictError:
    named = ", ".join(agreed.undone[:_NAMED_IN_AN_ERROR])
    named += " and more" if len(agreed.undone) > _NAMED_IN_AN_ERROR else ""
    return ConflictError(
        "plan_changed" if asked.confirm else "confirmation_required",
        f"This would undo {len(agreed.undone)} completed requests ({named or 'none'}), of which "
        f"{len(agreed.cannot_requeue)} cannot be queued again. To go on, send `{agreed.confirmation}`",
        ["confirm"],
    )


def _queue_again(
    session: Session, service: Service, request: ForgetRequest, api_key_id: str, head: int
) -> None:
    record(session, request.id, EventType.UNDONE, api_key_id, model_version=head)
    ledger.suspend(session, request.id)
    if request.samples_deleted_at:
        fail_at_once(session, service, request, _NOT_KEPT)
    else:
        enqueue_requests(session, request.model, request)

"""Reading a model's versions and their files, and going back to an old one's weights.

The line of versions stays one: restored weights become a new head.
"""

import hashlib
from functools import partial

from sqlalchemy import Select, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.pages import NumberedPageQuery, Page, paginate
from forgetd.errors import ConflictError, GoneError, NotFoundError
from forgetd.fields import Failure, view_of
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.transitions import new_job
from forgetd.keys.schemas import Caller, Scope
from forgetd.models.rules import find_model
from forgetd.models.schemas import Rollback, RollbackPlan, RolledBack, VersionUtility, VersionView
from forgetd.models.tables import Model, Version, lock_model, snapshot
from forgetd.reports.tables import StoredReport
from forgetd.requests import ledger
from forgetd.requests.schemas import EventType
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot, StoredFile
from forgetd.store.store import folder_of
from forgetd.workflows.attempts import fail_at_once
from forgetd.workflows.publish import advance_head
from forgetd.workflows.queueing import end_job, enqueue_requests
from forgetd.workflows.trail import record

_NOT_KEPT = Failure(
    code="undone_by_rollback",
    detail="A rollback undid this request, and its samples were deleted. Send them as a new request.",
)
_NAMED_IN_AN_ERROR = 20


def list_versions(service: Service, name: str, query: NumberedPageQuery) -> Page[VersionView]:
    with service.database.read() as session:
        rows = select(Version).where(Version.model_id == find_model(session, name).id)
        return paginate(session, rows, Version.number, query.limit, query.cursor, partial(_view, session))


def get_version(service: Service, name: str, number: int) -> VersionView:
    with service.database.read() as session:
        return _view(session, find_version(session, name, number))


def find_file(service: Service, name: str, number: int, path: str, caller: Caller) -> StoredFile:
    """Only a path that the version lists is served, so none can lead out of the store."""
    with service.database.read() as session:
        version = find_version(session, name, number)
        if number != version.model.head_version:
            caller.require(Scope.ADMIN, "An old version still holds what was removed since, so its download")
        if version.pruned_at:
            raise GoneError("version_pruned", "This version was pruned, so its files are gone")
        file = next((file for file in snapshot(version).files if file.path == path), None)
    if file is None:
        raise NotFoundError("unknown_file", "This version has no such file")
    if not service.store.holds(file):
        raise NotFoundError("file_missing", "The version lists this file, but the model store lacks it")
    return file


def find_version(session: Session, name: str, number: int) -> Version:
    if version := session.get(Version, (find_model(session, name).id, number)):
        return version
    raise NotFoundError("unknown_version", "This model has no such version")


def _applied(version: Version) -> Select[StoredReport]:
    """From the reports, because a request that a rollback undoes moves on to another job."""
    filed = select(StoredReport).where(StoredReport.job_id == version.job_id)
    unlearned = StoredReport.body["outcome"].as_string() == "unlearned"
    return filed.where(unlearned).order_by(StoredReport.request_id)


def _utility(session: Session, version: Version) -> VersionUtility | None:
    while version.restores is not None:
        version = session.get_one(Version, (version.model_id, version.restores))
    figures = _applied(version).with_only_columns(StoredReport.body["perplexity"], StoredReport.body["tasks"])
    perplexity, tasks = session.execute(figures.limit(1)).first() or (None, None)
    if not perplexity:
        return None
    return VersionUtility(
        perplexity=perplexity["after"],
        perplexity_of_version_0=perplexity["version_0"],
        tasks={task["name"]: task["after"]["value"] for task in tasks or ()},
    )


def _view(session: Session, version: Version) -> VersionView:
    applied = list(session.scalars(_applied(version).with_only_columns(StoredReport.request_id)))
    rows = select(ForgetRequest.id, ForgetRequest.external_id).where(ForgetRequest.id.in_(applied))
    references = {row.id: row.external_id for row in session.execute(rows) if row.external_id}
    added = sum(piece.size for piece in snapshot(version).added)
    derived = {"utility": _utility(session, version), "requests": applied, "added_bytes": added}
    named = {"model": version.model.name, "version": version.number, "references": references}
    return view_of(VersionView, version, **named, **derived)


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
        detail = "The model has a running job. Let it end, or cancel its requests"
        raise ConflictError("model_busy", detail) from None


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
    links = select(Version.number, Version.parent, Version.restores).filter_by(model_id=old.model_id)
    line = session.execute(links)
    origins = {row.number: row.parent if row.restores is None else row.restores for row in line}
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
    references = {request.id: request.external_id for request in undone if request.external_id}
    return RollbackPlan(
        restores=old.number, undone=ids, cannot_requeue=lost, references=references, confirmation=confirmation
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
    if request.samples_deleted_at:
        fail_at_once(session, service, request, _NOT_KEPT)
    else:
        enqueue_requests(session, request.model, request)

"""Starting the export of an adapter, signing its result, and reading both."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import ConflictError, GoneError, JobError, NotFoundError
from forgetd.exports import pages
from forgetd.exports.results import ExportReport, ExportResult
from forgetd.exports.schemas import ExportView, NewExport
from forgetd.fields import view_of
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job
from forgetd.jobs.transitions import Claim, hold
from forgetd.keys.schemas import Caller
from forgetd.models.rules import find_model
from forgetd.models.tables import Export, Model, Version, snapshot
from forgetd.reports.blocks import Format
from forgetd.reports.queries import in_form, opened
from forgetd.service import Service
from forgetd.signing.keys import private_key
from forgetd.signing.statements import EXPORT_TYPE, sign_report
from forgetd.store.snapshots import Snapshot, StoredFile
from forgetd.workflows.filing import unchanged_at
from forgetd.workflows.queueing import end_job
from forgetd.workflows.versions import allow_download, file_of


def start_export(service: Service, name: str, new: NewExport) -> ExportView:
    """Its job belongs to no model, so that with a second worker it holds up no erasure."""
    with service.database.write() as session:
        if reason := why_not(model := find_model(session, name)):
            raise ConflictError("model_unavailable", reason)
        service.backlog.admit_one(session)
        job = transitions.enqueue(session, JobKind.EXPORT, None)
        session.flush()
        session.add(
            export := Export(id=new_id("exp"), job_id=job.id, model_id=model.id, max_rank=new.max_rank)
        )
        return _view(session, export)


def why_not(model: Model) -> str | None:
    if model.head_version is None:
        return "The model is not ready"
    if model.standby:
        return "The model has not caught up with its erasures"
    if not model.adapter and model.head_version == model.base_version:
        return "The model was not registered as an adapter, and has no version beyond its base"
    return None


def export_of_job(session: Session, job_id: str) -> Export:
    return session.scalars(select(Export).filter_by(job_id=job_id)).one()


def finish_export(
    session: Session,
    service: Service,
    held: Claim,
    version: int,
    result: ExportResult,
    stored: Snapshot | None,
) -> None:
    job, export = hold(session, held), export_of_job(session, held.job_id)
    export.version, export.base_version = version, result.base.version
    for number in {version, result.base.version} - {None}:  # Locked, so that a pruning then sees the export.
        if session.get_one(Version, (export.model_id, number), with_for_update={"read": True}).pruned_at:
            raise JobError("version_pruned", f"Version {number} was pruned during the export.")
    if stored:
        export.folder, export.files = stored.folder, [file.model_dump() for file in stored.files]
    model = unchanged_at(session, session.get_one(Model, export.model_id), version)
    report = ExportReport(**dict(result), export_id=export.id, model=model, finished_at=now(session))
    export.body = body = report.model_dump(mode="json")
    export.envelope = sign_report(private_key(session, service.vault), body, EXPORT_TYPE).model_dump()
    end_job(session, job, JobStatus.COMPLETED)


def get_export(service: Service, name: str, export_id: str) -> ExportView:
    with service.database.read() as session:
        return _view(session, _find(session, name, export_id))


def list_exports(service: Service, name: str, query: PageQuery) -> Page[ExportView]:
    with service.database.read() as session:
        rows = _of(session, name)
        return paginate(session, rows, Export.id, query.limit, query.cursor, lambda own: _view(session, own))


def get_report(service: Service, name: str, export_id: str, form: Format) -> bytes:
    with service.database.read() as session:
        if (export := _find(session, name, export_id)).body is None:
            raise ConflictError("no_report", "The export has no report, because it has not completed")
    signed = opened(service, export.envelope, export.body | {"export_id": export.id})
    return in_form(service, signed, form, pages.document)


def find_file(service: Service, name: str, export_id: str, path: str, caller: Caller) -> StoredFile:
    with service.database.read() as session:
        if (export := _find(session, name, export_id)).files is None:
            raise NotFoundError("unknown_file", "This export has no files")
        allow_download(session, session.get_one(Version, (export.model_id, export.version)), caller)
        if (
            export.base_version is not None
            and session.get_one(Version, (export.model_id, export.base_version)).pruned_at
        ):
            raise GoneError("version_pruned", "Its base was destroyed, and the adapter with it")
    return file_of(service, snapshot(export), path)


def _find(session: Session, name: str, export_id: str) -> Export:
    if export := session.scalar(_of(session, name).where(Export.id == export_id)):
        return export
    raise NotFoundError("unknown_export", "This model has no export of this id")


def _of(session: Session, name: str) -> Select[Export]:
    return select(Export).filter_by(model_id=find_model(session, name).id)


def _view(session: Session, export: Export) -> ExportView:
    job = session.get_one(Job, export.job_id)
    session.flush()
    session.refresh(export)  # It may have ended between the two reads.
    error = job.error if job.status == JobStatus.FAILED else None
    return view_of(ExportView, job, id=export.id, version=export.version, result=export.body, error=error)

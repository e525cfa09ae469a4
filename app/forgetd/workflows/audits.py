"""Starting a deep audit, signing its result, and reading both."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, joinedload

from forgetd.audits import pages
from forgetd.audits.results import AuditReport, AuditResult
from forgetd.audits.schemas import AuditView, NewAudit
from forgetd.audits.tables import Audit
from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import ConflictError, GoneError, NotFoundError
from forgetd.fields import view_of
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.rules import find_model
from forgetd.models.tables import Model
from forgetd.reports.blocks import Format
from forgetd.reports.queries import in_form, opened
from forgetd.service import Service
from forgetd.signing.keys import private_key
from forgetd.signing.statements import AUDIT_TYPE, sign_report
from forgetd.workflows.filing import unchanged_at
from forgetd.workflows.queueing import end_job
from forgetd.workflows.versions import find_version


def start_audit(service: Service, name: str, new: NewAudit) -> AuditView:
    """Its job belongs to no model, so that with a second worker it holds up no erasure."""
    with service.database.write() as session:
        if (head := find_model(session, name).head_version) is None:
            raise ConflictError("model_unavailable", "The model is not ready")
        version = find_version(session, name, head if new.version is None else new.version)
        if version.pruned_at:
            raise GoneError("version_pruned", "This version was pruned, so it cannot be audited")
        service.backlog.admit_one(session)
        audit = Audit(id=new_id("aud"), model_id=version.model_id, version=version.number)
        audit.most_secrets, audit.job = new.secrets, transitions.enqueue(session, JobKind.AUDIT, None)
        session.add(audit)
        return _view(audit)


def audit_of_job(session: Session, job_id: str) -> Audit:
    return session.scalars(select(Audit).filter_by(job_id=job_id)).one()


def finish_audit(session: Session, service: Service, held: Claim, result: AuditResult) -> None:
    job, audit = hold(session, held), audit_of_job(session, held.job_id)
    model = unchanged_at(session, session.get_one(Model, audit.model_id), audit.version)
    report = AuditReport(
        **dict(result), audit_id=audit.id, model=model, seed=service.settings.seed, finished_at=now(session)
    )
    audit.body = body = report.model_dump(mode="json")
    audit.envelope = sign_report(private_key(session, service.vault), body, AUDIT_TYPE).model_dump()
    end_job(session, job, JobStatus.COMPLETED)


def get_audit(service: Service, name: str, audit_id: str) -> AuditView:
    with service.database.read() as session:
        return _view(_find(session, name, audit_id))


def list_audits(service: Service, name: str, query: PageQuery) -> Page[AuditView]:
    with service.database.read() as session:
        return paginate(session, _of(session, name), Audit.id, query.limit, query.cursor, _view)


def get_report(service: Service, name: str, audit_id: str, form: Format) -> bytes:
    with service.database.read() as session:
        audit = _find(session, name, audit_id)
    if audit.body is None:
        raise ConflictError("no_report", f"The audit has no report, because it is {audit.job.status}")
    signed = opened(service, audit.envelope, audit.body | {"audit_id": audit.id})
    return in_form(service, signed, form, pages.document)


def _find(session: Session, name: str, audit_id: str) -> Audit:
    if audit := session.scalar(_of(session, name).where(Audit.id == audit_id)):
        return audit
    raise NotFoundError("unknown_audit", "This model has no audit of this id")


def _of(session: Session, name: str) -> Select[Audit]:
    return select(Audit).filter_by(model_id=find_model(session, name).id).options(joinedload(Audit.job))


def _view(audit: Audit) -> AuditView:
    error = audit.job.error if audit.job.status == JobStatus.FAILED else None
    return view_of(AuditView, audit.job, id=audit.id, version=audit.version, result=audit.body, error=error)

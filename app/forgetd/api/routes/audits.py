"""Deep audits of a model's versions."""

from fastapi import APIRouter, Request, Response

from forgetd.api.dependencies import ADMIN, READ, TheService
from forgetd.api.problems import documented
from forgetd.api.routes import Later, Paging
from forgetd.api.routes.reports import REPORT, Form, as_report
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.audits.results import AuditReport
from forgetd.audits.schemas import AuditView, NewAudit
from forgetd.database.pages import Page
from forgetd.workflows import audits

router = APIRouter(prefix="/v1/models/{name}/audits", tags=["audits"], responses=documented(404))


@router.post("", status_code=202, dependencies=[ADMIN], responses=documented(409, 410, 413, 415))
def start_audit(
    service: TheService, name: str, response: Response, later: Later, new: NewAudit | None = None
) -> AuditView:
    """A worker attacks a copy of the version for the model's erased secrets, and for strangers'."""
    audit = audits.start_audit(service, name, new or NewAudit())
    response.headers["Location"] = f"{router.prefix.format(name=name)}/{audit.id}"
    later.add_task(service.wake_a_worker, name)
    return audit


@router.get("", dependencies=[READ])
def list_audits(service: TheService, name: str, query: Paging) -> Page[AuditView]:
    return audits.list_audits(service, name, query)


@router.get("/{audit_id}", dependencies=[READ])
async def get_audit(
    service: TheService, call: Request, name: str, audit_id: str, wait: Wait = 0
) -> AuditView:
    read = on_a_thread(audits.get_audit, service, name, audit_id)
    return await wait_until(call, wait, read, lambda audit: audit.has_ended)


@router.get("/{audit_id}/report", dependencies=[READ], response_model=AuditReport, responses=REPORT)
def get_audit_report(service: TheService, name: str, audit_id: str, form: Form = "json") -> Response:
    return as_report(audits.get_report(service, name, audit_id, form), audit_id, form)

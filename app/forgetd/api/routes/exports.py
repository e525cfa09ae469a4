"""A model's head as a LoRA adapter."""

from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from forgetd.api.dependencies import ADMIN, READ, Reader, TheService
from forgetd.api.downloads import DOWNLOAD, download
from forgetd.api.problems import documented
from forgetd.api.routes import Later, Paging
from forgetd.api.routes.reports import REPORT, Form, as_report
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.database.pages import Page
from forgetd.exports.results import ExportReport
from forgetd.exports.schemas import ExportView, NewExport
from forgetd.workflows import exports

router = APIRouter(prefix="/v1/models/{name}/exports", tags=["exports"], responses=documented(404))


@router.post("", status_code=202, dependencies=[ADMIN], responses=documented(409, 413, 415))
def start_export(
    service: TheService, name: str, response: Response, later: Later, new: NewExport | None = None
) -> ExportView:
    """A worker factors the head's difference from its base, and tests the adapter as PEFT loads it."""
    export = exports.start_export(service, name, new or NewExport())
    response.headers["Location"] = f"{router.prefix.format(name=name)}/{export.id}"
    later.add_task(service.wake_a_worker, name)
    return export


@router.get("", dependencies=[READ])
def list_exports(service: TheService, name: str, query: Paging) -> Page[ExportView]:
    return exports.list_exports(service, name, query)


@router.get("/{export_id}", dependencies=[READ])
async def get_export(
    service: TheService, call: Request, name: str, export_id: str, wait: Wait = 0
) -> ExportView:
    read = on_a_thread(exports.get_export, service, name, export_id)
    return await wait_until(call, wait, read, lambda export: export.has_ended)


@router.get("/{export_id}/report", dependencies=[READ], response_model=ExportReport, responses=REPORT)
def get_export_report(service: TheService, name: str, export_id: str, form: Form = "json") -> Response:
    return as_report(exports.get_report(service, name, export_id, form), export_id, form)


@router.get("/{export_id}/files/{path:path}", response_class=StreamingResponse, responses=DOWNLOAD)
def download_export_file(
    service: TheService, caller: Reader, call: Request, name: str, export_id: str, path: str
) -> Response:
    """As a version's files: once that is no longer served it needs `admin`, and it is pruned with it."""
    file = exports.find_file(service, name, export_id, path, caller)
    return download(call, file, partial(service.store.read, file))

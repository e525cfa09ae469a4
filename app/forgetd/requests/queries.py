"""Finding requests and showing them to callers, also as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, and_, bindparam, select
from sqlalchemy.orm import Session, joinedload

from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import not_found
from forgetd.fields import ModelName, ShortText
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model, Only, of_models
from forgetd.requests.schemas import OPEN, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents

_OWN = [name for name in RequestView.model_fields if name not in ("model", "phase", "progress", "overdue")]
_VIEWS = (
    select(*(getattr(ForgetRequest, name) for name in _OWN))
    .add_columns(Model.name.label("model"), Job.phase, Job.progress)
    .join(Job, Job.id == ForgetRequest.job_id)
    .join(Model, Model.id == ForgetRequest.model_id)
    .where(ForgetRequest.id.in_(bindparam("ids")))
)
COLUMNS = (
    *("id", "external_id", "model", "regulation", "received_at", "due_at", "overdue", "extended_at"),
    *("extension_reason", "status", "outcome", "error_code", "finished_at", "model_version", "sample_count"),
    *("skipped_samples", "method", "dry_run", "reapplies", "samples_deleted_at"),
)
# In some countries a spreadsheet splits this file at semicolons, so a cell can also start inside a value.
_CELL_START = re.compile(r"(^|[;\t\r\n])(?=[^\w;\t\r\n]{0,500}?[=+\-@\uff1d\uff0b\uff0d\uff20])")


class RequestFilter(BaseModel):
    model: ModelName | None = None
    status: RequestStatus | None = None
    external_id: ShortText | None = None
    overdue: bool | None = None


class RequestQuery(RequestFilter, PageQuery):
    pass


def get_requests(service: Service, request_ids: Sequence[str]) -> list[RequestView | Exception]:
    """In one query of bare columns, since this is what every client polls."""
    with service.database.read() as session:
        rows = session.connection().execute(_VIEWS, {"ids": list(set(request_ids))}).mappings()
        found = {row["id"]: _view(dict(row)) for row in rows}
    return [found.get(request_id) or not_found("request") for request_id in request_ids]


def list_requests(service: Service, query: RequestQuery, only: Only = None) -> Page[RequestView]:
    rows = _with_job_and_model().where(of_models(ForgetRequest.model_id, only, query.model))
    if query.status:
        rows = rows.where(ForgetRequest.status == query.status)
    if query.external_id:
        rows = rows.where(ForgetRequest.external_id == query.external_id)
    if query.overdue is not None:
        rows = rows.where(is_overdue() if query.overdue else ~is_overdue())
    with service.database.read() as session:
        return paginate(session, rows, ForgetRequest.id, query.limit, query.cursor, view)


def is_overdue(within: timedelta = timedelta(0)) -> ColumnElement[bool]:
    is_past = ForgetRequest.due_at < datetime.now(UTC) + within
    return and_(ForgetRequest.status.in_(OPEN), ~ForgetRequest.dry_run, is_past)


def find_request(session: Session, request_id: str) -> ForgetRequest:
    if request := session.scalar(_with_job_and_model().where(ForgetRequest.id == request_id)):
        return request
    raise not_found("request")


def lock_request(session: Session, request_id: str) -> ForgetRequest:
    """For changing a request that no job holds."""
    row = select(ForgetRequest.id).where(ForgetRequest.id == request_id)
    session.execute(row.with_for_update(key_share=True))
    return find_request(session, request_id)


def view(request: ForgetRequest) -> RequestView:
    joined = {"model": request.model.name, "phase": request.job.phase, "progress": request.job.progress}
    return _view({name: getattr(request, name) for name in _OWN} | joined)


def _view(fields: dict[str, Any]) -> RequestView:
    is_owed = fields["status"] in OPEN and not fields["dry_run"]
    return RequestView.model_validate(fields | {"overdue": is_owed and fields["due_at"] < datetime.now(UTC)})


def _with_job_and_model() -> Select[ForgetRequest]:
    return select(ForgetRequest).options(joinedload(ForgetRequest.job), joinedload(ForgetRequest.model))


def export(service: Service, wanted: RequestFilter, only: Only = None) -> Iterator[str]:
    """Page by page. The first is read before anything is sent, so that an outage is an error."""
    page = list_requests(service, query := RequestQuery(**dict(wanted), limit=1000), only)

    def chunks() -> Iterator[str]:
        nonlocal page
        yield "\ufeff" + _lines([COLUMNS])  # Without the mark, Excel does not read UTF-8.
        yield _lines(_rows(service, page.items))
        while page.next_cursor:
            page = list_requests(service, query.model_copy(update={"cursor": page.next_cursor}), only)
            yield _lines(_rows(service, page.items))

    return chunks()


def cell(value: object) -> str:
    """An apostrophe makes a spreadsheet take what follows as text, not as a formula."""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else _CELL_START.sub(r"\1'", str(value))


def _rows(service: Service, requests: Iterable[RequestView]) -> Iterator[list[str]]:
    with service.database.read() as session:
        for request in requests:
            reason, code = None, request.error and request.error.code
            if request.extended_at:
                reason = service.vault.get_line(session, request.id, Contents.EXTENSION_REASON)
            values = dict(request, extension_reason=reason, error_code=code)
            yield [cell(values[name]) for name in COLUMNS]


def _lines(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()

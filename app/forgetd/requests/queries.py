"""Finding requests and showing them to callers, also as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, and_, bindparam, func, or_, select
from sqlalchemy.orm import Session, joinedload

from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import not_found
from forgetd.fields import ModelName, ShortText
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model, Only, of_models
from forgetd.requests import reasons
from forgetd.requests.deadlines import late_from, local
from forgetd.requests.references import folded
from forgetd.requests.schemas import OPEN, Kind, RequestCounts, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents

_NOT_OWN = ("model", "phase", "progress", "overdue")
_OWN = ["late_from", *(name for name in RequestView.model_fields if name not in _NOT_OWN)]
_SHORTEST_PART_OF_AN_ID = 6  # A shorter number would be in some id by chance.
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
    *("received_on", "due_on", "extended_late", "closing_reason", "kind", "scope", "group_id"),
)
# In some countries a spreadsheet splits this file at semicolons, so a cell can also start inside a value.
_CELL_START = re.compile(r"(^|[;\t\r\n])(?=[^\w;\t\r\n]{0,500}?[=+\-@\uff1d\uff0b\uff0d\uff20])")


class RequestFilter(BaseModel):
    model: ModelName | None = None
    status: RequestStatus | None = None
    external_id: ShortText | None = None
    overdue: bool | None = None
    kind: Kind | Literal["all"] | None = Field(default=None, description="By default, the route's own.")
    search: ShortText | None = Field(
        default=None, description="A part of the reference or the id. Case, spaces and punctuation aside."
    )


class RequestQuery(RequestFilter, PageQuery):
    cursor: str | None = Field(default=None, pattern=r"^[a-z]{3}_[0-9a-f]{28}(\.[0-9]{1,11})?$")
    order: Literal["newest", "due"] = Field(default="newest", description="`due`: the earliest due first.")


def get_requests(service: Service, request_ids: Sequence[str]) -> list[RequestView | Exception]:
    """In one query of bare columns, since this is what every client polls."""
    with service.database.read() as session:
        rows = session.connection().execute(_VIEWS, {"ids": list(set(request_ids))}).mappings()
        found = {row["id"]: _view(dict(row)) for row in rows}
    return [found.get(request_id) or not_found("request") for request_id in request_ids]


def list_requests(service: Service, query: RequestQuery, only: Only = None) -> Page[RequestView]:
    rows = _with_job_and_model().where(*_conditions(query, only))
    last, _, due = (query.cursor or "").partition(".")
    with service.database.read() as session:
        if query.order == "newest":
            return paginate(session, rows, ForgetRequest.id, query.limit, last or None, view)
        rows = (rows.where(_due_after(last, int(due))) if due else rows).order_by(ForgetRequest.late_from)
        page = paginate(session, rows, ForgetRequest.id, query.limit, None, view)
    if page.next_cursor:  # With its date, which an extension may move before the next page is read.
        end = page.items[-1]
        page.next_cursor += f".{late_from(local(end.due_at, end.utc_offset_minutes)).timestamp():.0f}"
    return page


def count(service: Service, wanted: RequestFilter, only: Only = None) -> RequestCounts:
    counted = select(ForgetRequest.status, func.count(), func.count().filter(is_overdue()))
    with service.database.read() as session:
        rows = session.execute(counted.where(*_conditions(wanted, only)).group_by(ForgetRequest.status)).all()
    by_status = dict.fromkeys(RequestStatus, 0) | {RequestStatus(status): own for status, own, _ in rows}
    return RequestCounts(
        all=sum(by_status.values()), overdue=sum(row[2] for row in rows), by_status=by_status
    )


def _conditions(wanted: RequestFilter, only: Only) -> Iterator[ColumnElement[bool]]:
    yield of_models(ForgetRequest.model_id, only, wanted.model)
    if wanted.kind != "all":
        yield ForgetRequest.kind == (wanted.kind or "erasure")
    if wanted.status:
        yield ForgetRequest.status == wanted.status
    if wanted.external_id:
        yield ForgetRequest.external_id == wanted.external_id
    if wanted.overdue is not None:
        yield is_overdue() if wanted.overdue else ~is_overdue()
    if wanted.search:
        part = folded(wanted.search)
        column = ForgetRequest.folded_reference if part else ForgetRequest.external_id
        found = column.contains(part or wanted.search.strip(), autoescape=True)
        of_id = part.removeprefix("request").removeprefix("req")
        yield or_(found, ForgetRequest.id.contains(of_id)) if len(of_id) >= _SHORTEST_PART_OF_AN_ID else found


def _due_after(request_id: str, timestamp: int) -> ColumnElement[bool]:
    """Those that are due together are the newest first."""
    last = datetime.fromtimestamp(timestamp, UTC)
    is_next = and_(ForgetRequest.late_from == last, ForgetRequest.id < request_id)
    return or_(ForgetRequest.late_from > last, is_next)


def is_overdue(within: timedelta = timedelta(0)) -> ColumnElement[bool]:
    is_past = ForgetRequest.late_from <= datetime.now(UTC) + within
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
    is_late = fields["late_from"] <= datetime.now(UTC)
    return RequestView.model_validate(fields | {"overdue": is_owed and is_late})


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
            values = dict(request.model_dump(), extension_reason=reason, error_code=code, closing_reason=None)
            if request.status in (RequestStatus.CANCELLED, RequestStatus.REJECTED):
                given = reasons.of_request(session, service.vault, request.id)
                values["closing_reason"] = given.get(request.job_id)
            yield [cell(values[name]) for name in COLUMNS]


def _lines(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()

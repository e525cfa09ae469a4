"""Finding requests and showing them to callers."""

from collections.abc import Sequence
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

_OWN = [name for name in RequestView.model_fields if name not in ("model", "phase", "progress", "overdue")]
_VIEWS = (
    select(
        *(getattr(ForgetRequest, name) for name in _OWN), Model.name.label("model"), Job.phase, Job.progress
    )
    .join(Job, Job.id == ForgetRequest.job_id)
    .join(Model, Model.id == ForgetRequest.model_id)
    .where(ForgetRequest.id.in_(bindparam("ids")))
)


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

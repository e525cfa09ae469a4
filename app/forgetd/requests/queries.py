"""Finding requests and showing them to callers."""

from datetime import UTC, datetime

from pydantic import BaseModel
from sqlalchemy import Select, and_, select
from sqlalchemy.orm import Session, joinedload

from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import NotFoundError
from forgetd.fields import ShortText
from forgetd.models.schemas import ModelName
from forgetd.models.tables import Model
from forgetd.requests.schemas import OPEN, RequestStatus, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service


class RequestFilter(BaseModel):
    model: ModelName | None = None
    status: RequestStatus | None = None
    external_id: ShortText | None = None
    overdue: bool | None = None


class RequestQuery(RequestFilter, PageQuery):
    pass


def get_request(service: Service, request_id: str) -> RequestView:
    with service.database.read() as session:
        return view(find_request(session, request_id))


def list_requests(service: Service, query: RequestQuery) -> Page[RequestView]:
    rows = _with_job_and_model()
    if query.model:
        rows = rows.where(ForgetRequest.model.has(Model.name == query.model))
    if query.status:
        rows = rows.where(ForgetRequest.status == query.status)
    if query.external_id:
        rows = rows.where(ForgetRequest.external_id == query.external_id)
    if query.overdue is not None:
        is_overdue = and_(
            ForgetRequest.status.in_(OPEN), ~ForgetRequest.dry_run, ForgetRequest.due_at < datetime.now(UTC)
        )
        rows = rows.where(is_overdue if query.overdue else ~is_overdue)
    with service.database.read() as session:
        return paginate(session, rows, ForgetRequest.id, query.limit, query.cursor, view)


def find_request(session: Session, request_id: str) -> ForgetRequest:
    if request := session.scalar(_with_job_and_model().where(ForgetRequest.id == request_id)):
        return request
    raise NotFoundError("unknown_request", "No forget request has this id")


def lock_request(session: Session, request_id: str) -> ForgetRequest:
    """For changing a request that no job holds."""
    row = select(ForgetRequest.id).where(ForgetRequest.id == request_id)
    session.execute(row.with_for_update(key_share=True))
    return find_request(session, request_id)


def view(request: ForgetRequest) -> RequestView:
    joined = {"model": request.model.name, "phase": request.job.phase, "progress": request.job.progress}
    joined["overdue"] = request.status in OPEN and not request.dry_run and request.due_at < datetime.now(UTC)
    own = {name: getattr(request, name) for name in RequestView.model_fields.keys() - joined}
    return RequestView.model_validate(own | joined)


def _with_job_and_model() -> Select[ForgetRequest]:
    return select(ForgetRequest).options(joinedload(ForgetRequest.job), joinedload(ForgetRequest.model))

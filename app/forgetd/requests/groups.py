"""One request to several models. Each model has a request and a report of its own; the group sums them up."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import not_found
from forgetd.models.tables import Only
from forgetd.requests.group_schemas import GroupView
from forgetd.requests.queries import view
from forgetd.requests.schemas import RequestStatus
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service

# A group has the first of these that one of its requests has, so it is completed only when all are.
_PRECEDENCE = ("running", "queued", "awaiting_review", "failed", "cancelled", "rejected", "completed")


def get_group(service: Service, group_id: str, only: Only = None) -> GroupView:
    with service.database.read() as session:
        return group_view(members(session, group_id, only))


def members(session: Session, group_id: str, only: Only = None) -> Sequence[ForgetRequest]:
    found = session.scalars(
        select(ForgetRequest).filter_by(group_id=group_id).order_by(ForgetRequest.id)
    ).all()
    if not found or (only is not None and any(request.model.name not in only for request in found)):
        raise not_found("group")
    return found


def group_view(rows: Sequence[ForgetRequest]) -> GroupView:
    requests = [view(row) for row in rows]
    status = min((request.status for request in requests), key=_PRECEDENCE.index)
    changed = max(requests, key=lambda request: request.outcome == "unlearned")
    return GroupView(
        id=str(rows[0].group_id),
        status=status,
        outcome=changed.outcome if status == RequestStatus.COMPLETED else None,
        progress=sum(request.progress for request in requests) / len(requests),
        external_id=requests[0].external_id,
        due_on=min(request.due_on for request in requests),
        overdue=any(request.overdue for request in requests),
        requests=requests,
    )

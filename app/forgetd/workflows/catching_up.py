"""Keeping a head out of service until it honours the requests that earlier weights did.

Whoever changes a model's standby holds its lock.
"""

from collections.abc import Iterable

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from forgetd.errors import ConflictError
from forgetd.models.rules import find_model
from forgetd.models.schemas import Serving
from forgetd.models.standby import Standby, find_served, set_standby
from forgetd.models.tables import Model, lock_model
from forgetd.requests.ledger import HONOURED, IS_A_MENDING, WAS_UNDONE
from forgetd.requests.schemas import EventType, RequestStatus
from forgetd.requests.tables import Event, ForgetRequest
from forgetd.service import Service
from forgetd.workflows.trail import record


def get_serving(service: Service, name: str) -> Serving:
    with service.database.read() as session:
        return _view(session, find_model(session, name))


def serve_head(service: Service, name: str, api_key_id: str) -> Serving:
    """Each request that this exposes says so in its trail, with who did it."""
    with service.database.write() as session:
        lock_model(session, model := find_model(session, name))
        if model.standby is None:
            raise ConflictError("wrong_state", "This model already serves its current version")
        # A review locks its request before the model, so waiting for one here could deadlock.
        free = session.scalars(_awaited(model).with_for_update(key_share=True, skip_locked=True)).all()
        if len(free) < len(session.scalars(_awaited(model)).all()):
            raise ConflictError("model_busy", "One of its requests is just being changed. Try again")
        for request in free:
            request.awaited = False
            record(session, request.id, EventType.EXPOSED, api_key_id, model_version=model.head_version)
        set_standby(model, None)
        return _view(session, model)


def catch_up(session: Session, model: Model, ended: Iterable[ForgetRequest] = ()) -> None:
    """In the commit in which those requests end. One that fails or is cancelled stays awaited."""
    for request in ended:
        if request.outcome in HONOURED:
            if not request.awaited or _was_mended(session, request):
                outgrow(model)
            request.awaited = False
    if model.standby and not session.scalar(_awaited(model).limit(1)):
        set_standby(model, None)


def outgrow(model: Model) -> None:
    """For a request that has completed with facts that the standby never erased."""
    if model.standby:
        set_standby(model, Standby.NONE)


def _was_mended(session: Session, request: ForgetRequest) -> bool:
    """Since it became awaited."""
    own = select(Event.type).filter_by(request_id=request.id).order_by(Event.id.desc())
    return (
        session.scalar(own.where(IS_A_MENDING | (Event.type == EventType.UNDONE)).limit(1))
        == EventType.RETRIED
    )


def _awaited(model: Model) -> Select[ForgetRequest]:
    return select(ForgetRequest).filter_by(model_id=model.id, awaited=True)


def _view(session: Session, model: Model) -> Serving:
    rows = select(ForgetRequest).where(
        ForgetRequest.model_id == model.id,
        ForgetRequest.status != RequestStatus.COMPLETED,
        # One that can never run again is given up by closing it.
        ForgetRequest.awaited
        | (ForgetRequest.status != RequestStatus.CANCELLED)
        | ForgetRequest.samples_deleted_at.is_(None),
        or_(WAS_UNDONE, ForgetRequest.reapplies.is_not(None)),
    )
    behind = session.scalars(rows.order_by(ForgetRequest.id)).all()
    awaited = [request for request in behind if request.awaited and model.standby]
    owner, version = find_served(session, model) or (None, None)
    return Serving(
        model=owner.name if owner else None,
        version=version,
        catching_up=model.standby is not None,
        awaited=[request.id for request in awaited],
        stuck=[request.id for request in awaited if request.finished_at],
        exposed=[request.id for request in behind if not (request.awaited and model.standby)],
        references={request.id: request.external_id for request in behind if request.external_id},
    )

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
from forgetd.requests.ledger import HONOURED, WAS_UNDONE
from forgetd.requests.schemas import EventType, RequestStatus
from forgetd.requests.tables import ForgetRequest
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
        for request in session.scalars(_awaited(model).with_for_update(key_share=True)).all():
            request.awaited = False
            record(session, request.id, EventType.EXPOSED, api_key_id, model_version=model.head_version)
        set_standby(model, None)
        return _view(session, model)


def catch_up(session: Session, model: Model, ended: Iterable[ForgetRequest] = ()) -> None:
    """In the commit in which those requests end. One that fails or is cancelled stays awaited."""
    for request in ended:
        if request.outcome in HONOURED:
            if model.standby and not request.awaited:
                set_standby(model, Standby.NONE)
            request.awaited = False
    if model.standby and not session.scalar(_awaited(model).limit(1)):
        set_standby(model, None)


def _awaited(model: Model) -> Select[ForgetRequest]:
    return select(ForgetRequest).filter_by(model_id=model.id, awaited=True)


def _view(session: Session, model: Model) -> Serving:
    rows = select(ForgetRequest).where(
        ForgetRequest.model_id == model.id,
        ForgetRequest.status != RequestStatus.COMPLETED,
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

"""Destroying version 0, and every other version before the head, with all that they still hold."""

import hashlib

from sqlalchemy import Select, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.errors import ConflictError
from forgetd.jobs.transitions import occupy
from forgetd.models.rules import find_model, free
from forgetd.models.schemas import Destroyed, Destruction, DestructionPlan
from forgetd.models.tables import Model, Version
from forgetd.service import Service
from forgetd.workflows.versions import utility_of

_COSTS = [
    "No rollback can go to these versions, and the erasures can no longer be solved afresh from version 0.",
    "Harm since version 0 becomes an estimate: the last measured figure, times the harm from now on.",
    "The check for common knowledge and `online` annotation read the version that stays.",
    "Version 0's statistics go too, so each worker gathers its own once after it starts.",
    "The model's source, backups, downloads and a stopped or idle worker's copy are not touched.",
]


def plan(service: Service, name: str) -> DestructionPlan:
    with service.database.read() as session:
        return _plan(session, find_model(session, name))


def destroy(service: Service, name: str, asked: Destruction) -> Destroyed:
    """The head becomes the model's base. Done again later, it destroys that base in turn."""
    try:
        with service.database.write() as session:
            barrier = occupy(session, model := find_model(session, name))
            if asked.confirm != (agreed := _plan(session, model)).confirmation:
                detail = (
                    f"This destroys {len(agreed.versions)} versions. To go on, send `{agreed.confirmation}`"
                )
                raise ConflictError(
                    "plan_changed" if asked.confirm else "confirmation_required", detail, ["confirm"]
                )
            if utility := utility_of(session, session.get_one(Version, (model.id, agreed.stays))):
                model.base_ratio = utility.perplexity / utility.perplexity_of_version_0
            model.base_version = agreed.stays
            doomed = update(Version).where(Version.model_id == model.id, Version.number.in_(agreed.versions))
            session.execute(doomed.values(pruned_at=now(session)))
            session.delete(barrier)
    except IntegrityError:
        raise ConflictError("model_busy", "The model has a running job. Let it end first") from None
    return Destroyed(**dict(agreed), freed_bytes=free(service, model.id))


def _plan(session: Session, model: Model) -> DestructionPlan:
    if model.standby:
        raise ConflictError("wrong_state", "The model is still catching up, so an older version is needed")
    head, base = (
        session.get(Version, (model.id, own or 0)) for own in (model.head_version, model.base_version)
    )
    if not (head and base) or head.digest == base.digest:
        raise ConflictError("wrong_state", "Nothing has been erased from the oldest version that is kept")
    numbers = list(session.scalars(_kept_before(head)))
    confirmation = hashlib.sha256(repr((model.id, head.number)).encode()).hexdigest()[:16]
    return DestructionPlan(versions=numbers, stays=head.number, costs=_COSTS, confirmation=confirmation)


def _kept_before(head: Version) -> Select[int]:
    kept = select(Version.number).filter_by(model_id=head.model_id, pruned_at=None)
    return kept.where(Version.number < head.number).order_by(Version.number)

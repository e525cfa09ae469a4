"""Which weights answer for a model. After a rollback or a succession, not yet its head."""

from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import UnavailableError
from forgetd.models.tables import Model

_NOTHING_IS_SAFE = (
    "No version honours every erasure yet, so the model does not answer. Let the awaited requests "
    "complete, or run `forgetd models serve-head`"
)


class Standby(StrEnum):
    VERSION = "version"  # the head from before the rollback
    PREDECESSOR = "predecessor"
    NONE = "none"  # A request has completed since, which neither of those honours.


def find_served(session: Session, model: Model) -> tuple[Model, int | None] | None:
    """The model whose version answers, and its number once it has one."""
    while model.standby == Standby.PREDECESSOR and model.head_version is not None:
        model = session.scalars(select(Model).filter_by(name=model.succeeds)).one()
    if model.standby == Standby.NONE:
        return None
    return model, model.standby_version if model.standby == Standby.VERSION else model.head_version


def served(session: Session, model: Model) -> tuple[Model, int | None]:
    if found := find_served(session, model):
        return found
    raise UnavailableError("catching_up", _NOTHING_IS_SAFE)


def set_standby(model: Model, standby: Standby | None, version: int | None = None) -> None:
    model.standby, model.standby_version = standby, version

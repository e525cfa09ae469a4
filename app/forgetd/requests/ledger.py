"""Recording erasures, and choosing those that the next version tests again."""

from collections.abc import Collection

from sqlalchemy import Select, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from forgetd.requests.samples import ErasedSecrets, MentionValues
from forgetd.requests.schemas import EventType
from forgetd.requests.tables import Erasure, Event, ForgetRequest
from forgetd.vault.tables import Contents
from forgetd.vault.texts import Vault, destroy, holds

HONOURED = ("unlearned", "not_memorized")
IS_A_MENDING = Event.details["subject_added"].as_boolean() | Event.details["for_review"].as_boolean()
WAS_UNDONE = exists().where(Event.request_id == ForgetRequest.id, Event.type == EventType.UNDONE)


def record(
    session: Session, vault: Vault, erasure: Erasure, secrets: ErasedSecrets, mentions: MentionValues
) -> None:
    session.add(erasure)
    vault.put(session, erasure.request_id, Contents.ERASED_SECRETS, secrets)
    vault.put(session, erasure.request_id, Contents.MENTIONS, mentions)


def suspend(session: Session, request_id: str) -> None:
    """New versions stop testing it. Its secrets stay, since a deployment may be giving them out."""
    session.execute(delete(Erasure).where(Erasure.request_id == request_id))


def resume(session: Session, request: ForgetRequest, version: int) -> None:
    """Unless its secrets were deleted meanwhile."""
    if holds(session, request.id, Contents.ERASED_SECRETS):
        session.merge(Erasure(request_id=request.id, model_id=request.model_id, tested_version=version))


def remove(session: Session, request_id: str) -> None:
    suspend(session, request_id)
    destroy(session, request_id, Contents.ERASED_SECRETS, Contents.MENTIONS)


def ever_applied(*model_ids: str) -> Select[str]:
    """The ids of the requests that ended `unlearned`, or that a rollback has undone."""
    requests = select(ForgetRequest.id).where(ForgetRequest.model_id.in_(model_ids))
    return requests.where(or_(ForgetRequest.outcome == "unlearned", WAS_UNDONE))


def count_untestable(session: Session, model_id: str) -> int:
    deleted = ever_applied(model_id).where(ForgetRequest.samples_deleted_at.is_not(None))
    return session.scalars(select(func.count()).select_from(deleted.subquery())).one()


def count(session: Session, model_id: str) -> int:
    return session.scalars(select(func.count()).where(Erasure.model_id == model_id)).one()


def due_for_a_test(session: Session, vault: Vault, model_id: str, limit: int) -> dict[str, ErasedSecrets]:
    """Those that have gone longest without one, so that all take turns however many there are."""
    rows = select(Erasure.request_id).where(Erasure.model_id == model_id)
    due = rows.order_by(Erasure.tested_version, Erasure.request_id).limit(limit)
    return dict(sorted(vault.get_all(session, due, Contents.ERASED_SECRETS, ErasedSecrets).items()))


def all_but(session: Session, vault: Vault, model_id: str, due: Collection[str]) -> dict[str, ErasedSecrets]:
    rows = select(Erasure.request_id).where(
        Erasure.model_id == model_id, Erasure.request_id.not_in(list(due))
    )
    return dict(sorted(vault.get_all(session, rows, Contents.ERASED_SECRETS, ErasedSecrets).items()))


def note_tested(session: Session, request_ids: Collection[str], version: int) -> None:
    session.execute(update(Erasure).where(Erasure.request_id.in_(request_ids)).values(tested_version=version))


def everyone_erased(session: Session, vault: Vault, model_id: str) -> list[str]:
    return _mentions(session, vault, select(Erasure.request_id).where(Erasure.model_id == model_id))


def everyone_undone(session: Session, vault: Vault, model_id: str) -> list[str]:
    return _mentions(session, vault, select(ForgetRequest.id).filter_by(model_id=model_id).where(WAS_UNDONE))


def _mentions(session: Session, vault: Vault, owners: Select[str]) -> list[str]:
    by_request = vault.get_all(session, owners, Contents.MENTIONS, MentionValues)
    return [value for mentions in by_request.values() for value in mentions.values]

"""Recording erasures, and choosing those that the next version tests again."""

from collections.abc import Collection

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from forgetd.erasures.schemas import ErasedSecrets, MentionValues
from forgetd.erasures.tables import Erasure
from forgetd.vault.tables import Contents
from forgetd.vault.texts import Vault


def record(
    session: Session, vault: Vault, erasure: Erasure, secrets: ErasedSecrets, mentions: MentionValues
) -> None:
    session.add(erasure)
    vault.put(session, erasure.request_id, Contents.ERASED_SECRETS, secrets)
    vault.put(session, erasure.request_id, Contents.MENTIONS, mentions)


def count(session: Session, model_id: str) -> int:
    return session.scalars(select(func.count()).where(Erasure.model_id == model_id)).one()


def due_for_a_test(session: Session, vault: Vault, model_id: str, limit: int) -> dict[str, ErasedSecrets]:
    """Those that have gone longest without one, so that all take turns however many there are."""
    rows = select(Erasure.request_id).where(Erasure.model_id == model_id)
    due = rows.order_by(Erasure.tested_version, Erasure.request_id).limit(limit)
    return {
        request_id: vault.get(session, request_id, Contents.ERASED_SECRETS, ErasedSecrets)
        for request_id in session.scalars(due).all()
    }


def note_tested(session: Session, request_ids: Collection[str], version: int) -> None:
    session.execute(update(Erasure).where(Erasure.request_id.in_(request_ids)).values(tested_version=version))


def everyone_erased(session: Session, vault: Vault, model_id: str) -> list[str]:
    owners = select(Erasure.request_id).where(Erasure.model_id == model_id)
    return [
        value
        for one in vault.get_all(session, owners, Contents.MENTIONS, MentionValues)
        for value in one.values
    ]

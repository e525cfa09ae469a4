"""Putting text into the encrypted table and taking it out."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Select, delete, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.connection import Database
from forgetd.errors import JobError
from forgetd.settings import Settings
from forgetd.vault import cipher
from forgetd.vault.master import SERVICE, MasterKeys
from forgetd.vault.tables import Contents, SealedText, label_of

Value = TypeVar("Value", bound=BaseModel)


class _Line(BaseModel):
    text: str


@dataclass(frozen=True)
class Vault:
    master: MasterKeys
    _fingerprint_key: bytes = field(repr=False)

    def put(self, session: Session, owner_id: str, contents: Contents, value: BaseModel) -> None:
        key = self.master.current(session, hold=True)
        session.merge(SealedText(**_seal(key, owner_id, contents, value.model_dump_json().encode())))

    def put_new(self, session: Session, contents: Contents, by_owner: Mapping[str, BaseModel]) -> None:
        """In one statement, for owners that have none yet."""
        key = self.master.current(session, hold=True)
        plain = {owner: value.model_dump_json().encode() for owner, value in by_owner.items()}
        rows = [_seal(key, owner, contents, text) for owner, text in plain.items()]
        session.execute(insert(SealedText), rows)

    def get(self, session: Session, owner_id: str, contents: Contents, shape: type[Value]) -> Value:
        return self._open(session, session.get(SealedText, (owner_id, contents)), contents, shape)

    def put_line(self, session: Session, owner_id: str, contents: Contents, text: str) -> None:
        self.put(session, owner_id, contents, _Line(text=text))

    def get_line(self, session: Session, owner_id: str, contents: Contents) -> str:
        return self.get(session, owner_id, contents, _Line).text

    def get_all(
        self, session: Session, owner_ids: Select[str], contents: Contents, shape: type[Value]
    ) -> dict[str, Value]:
        """By owner. One statement reads them, so a deletion at that moment is no fault."""
        rows = select(SealedText).where(SealedText.owner_id.in_(owner_ids), SealedText.contents == contents)
        found = session.scalars(rows).all()
        return {row.owner_id: self._open(session, row, contents, shape) for row in found}

    def _open(self, session: Session, row: SealedText | None, kind: Contents, shape: type[Value]) -> Value:
        plaintext = _unseal(self.master, row) if row else None
        if plaintext is None:
            self.master.current(session)  # The fault may be this process's, and not the row's.
            raise JobError("text_unreadable", f"The stored text ({kind}) is missing or damaged.")
        return shape.model_validate_json(plaintext)

    def fingerprint(self, text: str) -> str:
        """A keyed hash. A plain hash of a phone number could be reversed by guessing."""
        return hmac.new(self._fingerprint_key, text.encode(), "sha256").hexdigest()

    def token(self, purpose: str) -> str:
        """A secret that every process can work out. No text starts with 0xff, so it is no fingerprint."""
        return hmac.new(self._fingerprint_key, b"\xff" + purpose.encode(), "sha256").hexdigest()


def holds(session: Session, owner_id: str, contents: Contents) -> bool:
    return session.get(SealedText, (owner_id, contents)) is not None


def destroy(session: Session, owner_id: str, *contents: Contents) -> None:
    """Delete texts, each with the key that it was encrypted under."""
    doomed = delete(SealedText).where(SealedText.owner_id == owner_id, SealedText.contents.in_(contents))
    session.execute(doomed)


def open_vault(database: Database, settings: Settings) -> Vault:
    """Refuses a master key that the database was not written with, before any text is stored under it."""
    master, own = MasterKeys(settings), (SERVICE, Contents.FINGERPRINT_KEY)
    with database.read() as session:
        row = session.get(SealedText, own)
    if row is None:
        with suppress(IntegrityError), database.write() as session:  # Another process may start just now.
            session.add(SealedText(**_seal(master.first(), *own, cipher.new_key())))
        return open_vault(database, settings)
    if (fingerprint_key := _unseal(master, row)) is None:
        raise master.refusal()
    return Vault(master, fingerprint_key)


def _seal(master_key: bytes, owner_id: str, contents: Contents, plaintext: bytes) -> dict[str, Any]:
    key, label = cipher.new_key(), label_of(owner_id, contents)
    return {
        "owner_id": owner_id,
        "contents": contents,
        "wrapped_key": cipher.encrypt(master_key, key, label),
        "ciphertext": cipher.encrypt(key, plaintext, label),
    }


def _unseal(master: MasterKeys, row: SealedText) -> bytes | None:
    key = master.unwrap(row.wrapped_key, label := label_of(row.owner_id, row.contents))
    return key and cipher.decrypt(key, row.ciphertext, label)

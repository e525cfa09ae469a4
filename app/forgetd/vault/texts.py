"""Putting text into the encrypted table and taking it out."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import TypeVar

from cryptography.exceptions import InvalidTag
from pydantic import BaseModel
from sqlalchemy import Select, delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.connection import Database
from forgetd.errors import JobError, SetupError
from forgetd.secret_files import read_or_create
from forgetd.settings import Settings
from forgetd.vault import cipher
from forgetd.vault.tables import Contents, SealedText

Value = TypeVar("Value", bound=BaseModel)
_SERVICE = "service"


class _Line(BaseModel):
    text: str


@dataclass(frozen=True)
class Vault:
    _master_key: bytes = field(repr=False)
    _fingerprint_key: bytes = field(repr=False)

    def put(self, session: Session, owner_id: str, contents: Contents, value: BaseModel) -> None:
        session.merge(_seal(self._master_key, owner_id, contents, value.model_dump_json().encode()))

    def get(self, session: Session, owner_id: str, contents: Contents, shape: type[Value]) -> Value:
        return self._open(session.get(SealedText, (owner_id, contents)), contents, shape)

    def put_line(self, session: Session, owner_id: str, contents: Contents, text: str) -> None:
        self.put(session, owner_id, contents, _Line(text=text))

    def get_line(self, session: Session, owner_id: str, contents: Contents) -> str:
        return self.get(session, owner_id, contents, _Line).text

    def get_all(
        self, session: Session, owner_ids: Select[str], contents: Contents, shape: type[Value]
    ) -> dict[str, Value]:
        """By owner. One statement reads them, so a deletion at that moment is no fault."""
        rows = select(SealedText).where(SealedText.owner_id.in_(owner_ids), SealedText.contents == contents)
        return {row.owner_id: self._open(row, contents, shape) for row in session.scalars(rows)}

    def _open(self, row: SealedText | None, contents: Contents, shape: type[Value]) -> Value:
        plaintext = _unseal(self._master_key, row) if row else None
        if plaintext is None:
            raise JobError("text_unreadable", f"The stored text ({contents}) is missing or damaged.")
        return shape.model_validate_json(plaintext)

    def fingerprint(self, text: str) -> str:
        """A keyed hash. A plain hash of a phone number could be reversed by guessing."""
        return hmac.new(self._fingerprint_key, text.encode(), "sha256").hexdigest()

    def token(self, purpose: str) -> str:
        """A secret that every process can work out. No text starts with 0xff, so it is no fingerprint."""
        return hmac.new(self._fingerprint_key, b"\xff" + purpose.encode(), "sha256").hexdigest()


def destroy(session: Session, owner_id: str, *contents: Contents) -> None:
    """Delete texts, each with the key that it was encrypted under."""
    session.execute(
        delete(SealedText).where(SealedText.owner_id == owner_id, SealedText.contents.in_(contents))
    )


def open_vault(database: Database, settings: Settings) -> Vault:
    """Refuses a master key that the database was not written with, before any text is stored under it."""
    row = _fingerprint_row(database)
    master_key = cipher.derive_key(_master_secret(settings, first_start=row is None))
    if row is None:
        row = _seal(master_key, _SERVICE, Contents.FINGERPRINT_KEY, cipher.new_key())
        try:
            with database.write() as session:
                session.add(row)
        except IntegrityError:  # Another process started at the same moment.
            return open_vault(database, settings)
    fingerprint_key = _unseal(master_key, row)
    if fingerprint_key is None:
        raise SetupError(
            "wrong_master_key",
            "This database was written with another master key. Give every process the same "
            "FORGETD_MASTER_KEY, or the same master.key in FORGETD_DATA_DIR.",
        )
    return Vault(master_key, fingerprint_key)


def _master_secret(settings: Settings, *, first_start: bool) -> str:
    if settings.master_key:
        return settings.master_key.get_secret_value()
    path = settings.data_dir / "master.key"
    if not first_start and not path.exists():
        raise SetupError(
            "missing_master_key", f"The database is encrypted. Set FORGETD_MASTER_KEY or restore {path}."
        )
    return read_or_create(path, secrets.token_hex(32))


def _fingerprint_row(database: Database) -> SealedText | None:
    with database.read() as session:
        return session.get(SealedText, (_SERVICE, Contents.FINGERPRINT_KEY))


def _seal(master_key: bytes, owner_id: str, contents: Contents, plaintext: bytes) -> SealedText:
    key, label = cipher.new_key(), f"{owner_id}/{contents}"
    return SealedText(
        owner_id=owner_id,
        contents=contents,
        wrapped_key=cipher.encrypt(master_key, key, label),
        ciphertext=cipher.encrypt(key, plaintext, label),
    )


def _unseal(master_key: bytes, row: SealedText) -> bytes | None:
    label = f"{row.owner_id}/{row.contents}"
    try:
        return cipher.decrypt(cipher.decrypt(master_key, row.wrapped_key, label), row.ciphertext, label)
    except (InvalidTag, ValueError):
        return None

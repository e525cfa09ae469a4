"""Which master key the database is written under, and changing it, even while a process runs.

A rotation wraps each row's own key anew; no text is decrypted.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select, tuple_, update
from sqlalchemy.orm import Session

from forgetd.database.connection import Database
from forgetd.disk import flush, read_or_create
from forgetd.errors import SetupError, UnavailableError
from forgetd.settings import Settings
from forgetd.vault import cipher
from forgetd.vault.tables import Contents, SealedText, label_of

SERVICE = "service"
# The service's own row: a master key is the current one if it opens this.
WITNESS = select(SealedText.wrapped_key).filter_by(owner_id=SERVICE, contents=Contents.FINGERPRINT_KEY)
_HELD_WITNESS = WITNESS.with_for_update(read=True, key_share=True)
_ROWS_AT_ONCE = 1000


class MasterKeys:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: list[bytes] = []

    def current(self, session: Session, *, hold: bool = False) -> bytes:
        """With `hold`, no rotation can pass before the transaction ends."""
        with session.no_autoflush:
            witness = session.scalars(_HELD_WITNESS if hold else WITNESS).one()
        if key := self._opening(witness, label_of(SERVICE, Contents.FINGERPRINT_KEY)):
            return key
        detail = "The master key was rotated. Restart this process with the new FORGETD_MASTER_KEY."
        raise UnavailableError("master_key_changed", detail)

    def unwrap(self, wrapped: bytes, label: str) -> bytes | None:
        key = self._opening(wrapped, label)
        return key and cipher.decrypt(key, wrapped, label)

    def first(self) -> bytes:
        """For an empty database."""
        if given := self._settings.master_key:
            return cipher.derive_key(given.get_secret_value())
        return cipher.derive_key(read_or_create(self._settings.master_key_path, secrets.token_hex(32)))

    def refusal(self) -> SetupError:
        """Why a database that none of the keys opens cannot be used."""
        if not self._known:
            path = self._settings.master_key_path
            detail = f"The database is encrypted. Set FORGETD_MASTER_KEY or restore {path}."
            return SetupError("missing_master_key", detail)
        return SetupError(
            "wrong_master_key",
            "This database was written with another master key. Give every process the same "
            "FORGETD_MASTER_KEY, or the same master.key in FORGETD_DATA_DIR.",
        )

    def _opening(self, wrapped: bytes, label: str) -> bytes | None:
        for is_second_look in (False, True):
            if is_second_look:
                self._known = list(dict.fromkeys([*self._configured(), *self._known]))
            for key in self._known:
                if cipher.decrypt(key, wrapped, label) is not None:
                    return key
        return None

    def _configured(self) -> list[bytes]:
        settings = self._settings
        found = [key.get_secret_value() for key in (settings.new_master_key, settings.master_key) if key]
        # In this order, because a rotation renames the first to the second.
        for path in () if settings.master_key else (settings.new_master_key_path, settings.master_key_path):
            with suppress(FileNotFoundError):
                found.append(path.read_text().strip())
        return list(map(cipher.derive_key, found))


@dataclass
class Rotated:
    keys: int = 0
    damaged: int = 0  # They did not open under the old master key either, and are left as they are.


def rotate_master_key(database: Database, settings: Settings) -> Rotated:
    """In one transaction. If it is cut short, the service still starts, and it can be run again."""
    new, rotated = cipher.derive_key(_new_secret(settings)), Rotated()
    with database.write() as session:
        session.execute(WITNESS.with_for_update())  # Whoever is storing text ends first; the next waits.
        if (old := MasterKeys(settings).current(session)) != new:
            rotated = _wrap_anew(session, old, new)
    if not settings.master_key:
        settings.new_master_key_path.replace(settings.master_key_path)
        flush(settings.data_dir)
    database.scrub()
    return rotated


def _new_secret(settings: Settings) -> str:
    if bool(settings.master_key) != bool(settings.new_master_key):
        raise SetupError(
            "invalid_setting",
            "Set FORGETD_MASTER_KEY to the current key and FORGETD_NEW_MASTER_KEY to the next. "
            "With neither, master.key in the data folder is replaced.",
        )
    if settings.new_master_key:
        return settings.new_master_key.get_secret_value()
    return read_or_create(settings.new_master_key_path, secrets.token_hex(32))


def _wrap_anew(session: Session, old: bytes, new: bytes) -> Rotated:
    place, last, rotated = (SealedText.owner_id, SealedText.contents), ("", ""), Rotated()
    page = select(*place, SealedText.wrapped_key).order_by(*place).limit(_ROWS_AT_ONCE).with_for_update()
    while rows := session.execute(page.where(tuple_(*place) > last)).all():
        changes = [
            {"owner_id": owner_id, "contents": contents, "wrapped_key": cipher.encrypt(new, key, label)}
            for owner_id, contents, wrapped in rows
            if (key := cipher.decrypt(old, wrapped, label := label_of(owner_id, contents)))
        ]
        if changes:
            session.execute(update(SealedText), changes)
        rotated.keys += len(changes)
        rotated.damaged += len(rows) - len(changes)
        last = rows[-1].owner_id, rows[-1].contents
    return rotated

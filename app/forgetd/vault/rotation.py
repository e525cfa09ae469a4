"""Changing the master key. Each row's own key is wrapped anew; no text is decrypted."""

import secrets
from dataclasses import dataclass

from sqlalchemy import select, tuple_, update
from sqlalchemy.orm import Session

from forgetd.database.connection import Database
from forgetd.disk import flush
from forgetd.errors import SetupError
from forgetd.secret_files import read_or_create
from forgetd.settings import Settings
from forgetd.vault import cipher
from forgetd.vault.master import WITNESS, MasterKeys
from forgetd.vault.tables import SealedText, label_of

_ROWS_AT_ONCE = 1000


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

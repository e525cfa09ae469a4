"""Which master key the database is written under. It can change while a process runs."""

import secrets
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import SetupError, UnavailableError
from forgetd.secret_files import read_or_create
from forgetd.settings import Settings
from forgetd.vault import cipher
from forgetd.vault.tables import Contents, SealedText, label_of

SERVICE = "service"
# The service's own row: a master key is the current one if it opens this.
WITNESS = select(SealedText.wrapped_key).filter_by(owner_id=SERVICE, contents=Contents.FINGERPRINT_KEY)
_HELD_WITNESS = WITNESS.with_for_update(read=True, key_share=True)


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
            return SetupError(
                "missing_master_key", f"The database is encrypted. Set FORGETD_MASTER_KEY or restore {path}."
            )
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

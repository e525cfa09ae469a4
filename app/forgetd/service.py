"""The parts that the API and the workers share, opened once per process."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy.orm import Session

from forgetd.broker import Broker
from forgetd.database.connection import Database
from forgetd.errors import BusyError
from forgetd.settings import Settings
from forgetd.store.store import ModelStore
from forgetd.vault.texts import Vault


class Admission(Protocol):
    """Whether more work may wait. `requests.backlog` answers."""

    def admit(self, session: Session, wanted: int = 1) -> int: ...
    def admit_one(self, session: Session) -> None: ...
    def refusal(self) -> BusyError: ...


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database
    vault: Vault
    store: ModelStore
    broker: Broker | None
    backlog: Admission

    def wake_a_worker(self, model: str | None) -> None:
        """Call after a commit that queued a job. If the wake-up is lost, the job starts a little later."""
        if self.broker:
            self.broker.wake(model)
        else:
            with suppress(OSError):
                self.settings.wake_path.touch()

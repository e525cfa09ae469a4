"""The parts that the API and the workers share, opened once per process."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from forgetd.database.connection import Database
from forgetd.database.migrating import migrate
from forgetd.errors import SetupError
from forgetd.jobs.backlog import Backlog
from forgetd.jobs.broker import Broker
from forgetd.settings import Settings
from forgetd.signing.keys import install_first_key
from forgetd.store.objects import Objects
from forgetd.store.store import ModelStore
from forgetd.vault.texts import Vault, open_vault


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database
    vault: Vault
    store: ModelStore
    broker: Broker | None
    backlog: Backlog

    def wake_a_worker(self, model: str | None) -> None:
        """Call after a commit that queued a job. An embedded worker polls, so it needs no message."""
        if self.broker:
            self.broker.wake(model)


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """Create whatever a first start needs, bring the schema up to date, and connect."""
    for name, folder in (("DATA_DIR", settings.data_dir), ("SCRATCH_DIR", settings.scratch_dir)):
        try:
            if folder:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError("invalid_setting", f"FORGETD_{name} cannot be used: {error}") from None
    store = ModelStore(Objects(settings))
    with ExitStack() as opened:
        database = opened.enter_context(closing(Database(settings)))
        migrate(database)
        vault = open_vault(database, settings)
        install_first_key(database, vault)
        broker = None
        if settings.broker_url:
            broker = opened.enter_context(closing(Broker(settings.broker_url.get_secret_value())))
        yield Service(settings, database, vault, store, broker, Backlog(settings.max_queued))

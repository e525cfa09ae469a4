"""Opening the service, which a first start also creates."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from forgetd.broker import Broker
from forgetd.database.connection import Database, migrate
from forgetd.errors import SetupError
from forgetd.reports.tables import StoredReport
from forgetd.requests.admission import Backlog
from forgetd.service import Service
from forgetd.settings import Settings
from forgetd.signing.keys import add_key, list_keys
from forgetd.signing.statements import sign_report
from forgetd.store.objects import Objects
from forgetd.store.store import ModelStore
from forgetd.vault.texts import Vault, open_vault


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


def install_first_key(database: Database, vault: Vault) -> None:
    """It also signs, this once, the reports of a database from before there were signatures."""
    if list_keys(database):
        return
    with suppress(IntegrityError), database.write() as session:  # Another process may start at this moment.
        key = add_key(session, vault, 1)
        for report in session.scalars(select(StoredReport).where(StoredReport.envelope.is_(None))):
            report.envelope = sign_report(key, report.body).model_dump()

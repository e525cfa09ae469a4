"""Transactions that behave alike on Postgres and SQLite, and bringing either up to this release's schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from forgetd.database.columns import UtcDateTime
from forgetd.errors import SetupError
from forgetd.settings import Settings

_PASSING_STATES = ("25006", "25P03")  # Postgres is read-only, as in a failover; it ended an idle transaction.
_BUSY_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"forgetd")


def is_away(error: BaseException) -> bool:
    """Or its disk is full. The same call may work later."""
    if isinstance(error, exc.InternalError):
        return getattr(error.orig, "sqlstate", None) in _PASSING_STATES
    return isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)
        self._writer = self.engine.execution_options(writes=True)

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed when the block ends."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    def scrub(self) -> None:
        """Take what was deleted out of SQLite's log too. Postgres has no such thing: see docs/security.md."""
        if self.engine.dialect.name == "sqlite":
            with closing(self.engine.raw_connection()) as connection:
                # Writers wait while it waits for readers, such as a backup. The next sweep tries again.
                (cursor := connection.cursor()).execute("PRAGMA busy_timeout = 200")
                try:
                    cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    cursor.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def close(self) -> None:
        self.engine.dispose()


def now(session: Session) -> datetime:
    """The database's clock. Leases use it, because the clocks of workers disagree."""
    if session.get_bind().dialect.name == "sqlite":
        clock = func.strftime("%Y-%m-%d %H:%M:%f", "now", type_=UtcDateTime)
    else:
        clock = func.clock_timestamp(type_=UtcDateTime)
    moment: datetime = session.scalars(select(clock)).one()
    return moment


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "forgetd.sqlite3"))
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url and url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise SetupError("invalid_setting", "FORGETD_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME")


def _postgres(url: URL) -> Engine:
    # By default, a call to a server that has vanished from the network hangs for 15 minutes or more.
    patience = {
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }
    unset = {name: value for name, value in patience.items() if name not in url.query}
    # Behind PgBouncer, the next transaction may run where a prepared statement is unknown.
    options = {**unset, "prepare_threshold": None}
    engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, pool_size=10, connect_args=options)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A worker that freezes inside a transaction must not keep its job's row locked for ever.
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")

    return engine


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, hide_parameters=True, pool_size=10, connect_args={"timeout": _BUSY_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=wal", "synchronous=full", "foreign_keys=on", "secure_delete=on"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # SQLite has no row locks, and a read that turns into a write fails at once. So a writer takes
        # the one write lock before it reads.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def migrate(database: Database) -> None:
    """Apply the missing migrations in one transaction. Any number of processes may call this at once."""
    check_connection(database)
    with database.write() as session:
        connection = session.connection()
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = alembic_config(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if MigrationContext.configure(connection).get_current_revision() not in {None, *known}:
            raise SetupError("newer_database", "A newer forgetd wrote this database. Upgrade forgetd.")
        command.upgrade(config, "head")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "forgetd_migrations:.")
    return config


def check_connection(database: Database) -> None:
    try:
        database.engine.connect().close()
    except DBAPIError as error:
        # No statement has run, so unlike other database errors this one cannot quote a row.
        reason = str(error.orig).partition("\n")[0]
        raise SetupError("database_unavailable", f"Cannot open the database: {reason}") from None

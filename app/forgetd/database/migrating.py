"""Bringing a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from forgetd.database.connection import Database
from forgetd.errors import SetupError

_MIGRATION_LOCK = int.from_bytes(b"forgetd")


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

"""Alembic's entry point, for `forgetd migrate` and for the `alembic` command."""

from contextlib import closing

from alembic import context
from sqlalchemy import Connection

from forgetd.database.connection import Database
from forgetd.settings import load_settings
from forgetd_migrations.tables import metadata


def run(connection: Connection) -> None:
    # Batch mode lets a migration alter a table on SQLite too.
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with closing(Database(load_settings())) as database, database.write() as session:
        run(session.connection())

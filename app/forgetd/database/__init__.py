"""Connections, column types and migrations, the same on Postgres and SQLite."""

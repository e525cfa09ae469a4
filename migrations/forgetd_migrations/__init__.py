"""Alembic migrations. Run them with `forgetd migrate`."""

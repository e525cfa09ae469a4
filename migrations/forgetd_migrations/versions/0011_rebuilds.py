"""Successors that are distilled from their predecessor."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("models", sa.Column("rebuild", sa.JSON()))

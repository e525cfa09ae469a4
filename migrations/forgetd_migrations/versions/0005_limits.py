"""Keys' models and rates, outages, time by phase, and indexes for a large register."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("models", sa.JSON(), nullable=True))
    op.add_column("api_keys", sa.Column("rate_limit", sa.Integer(), nullable=True))
    op.add_column("jobs", sa.Column("outages", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "phase_totals",
        sa.Column("phase", sa.String(), primary_key=True),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
    )
    for table, *columns in (
        ("forget_requests", "status", "due_at"),
        ("forget_requests", "samples_deleted_at", "finished_at"),
        ("jobs", "status", "model_id", "id"),
    ):
        op.create_index(op.f("_".join(("ix", table, *columns))), table, columns)

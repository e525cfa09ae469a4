"""Models that were registered as an adapter, and versions that are exported as one."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("models", sa.Column("adapter", sa.JSON()))
    op.create_table(
        "exports",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("job_id", sa.String(), sa.ForeignKey("jobs.id"), nullable=False, unique=True),
        sa.Column("model_id", sa.String(), sa.ForeignKey("models.id"), nullable=False),
        sa.Column("max_rank", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer()),
        sa.Column("base_version", sa.Integer()),
        sa.Column("folder", sa.String()),
        sa.Column("files", sa.JSON()),
        sa.Column("body", sa.JSON()),
        sa.Column("envelope", sa.JSON()),
    )
    op.create_index(op.f("ix_exports_model_id"), "exports", ["model_id"])

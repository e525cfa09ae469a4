"""Deep audits."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("job_id", sa.String(), sa.ForeignKey("jobs.id"), nullable=False, unique=True),
        sa.Column("model_id", sa.String(), sa.ForeignKey("models.id"), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("most_secrets", sa.Integer(), nullable=False),
        sa.Column("body", sa.JSON()),
        sa.Column("envelope", sa.JSON()),
    )
    op.create_index(op.f("ix_audits_model_id"), "audits", ["model_id"])

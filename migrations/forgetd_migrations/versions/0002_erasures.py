"""The ledger of erasures, and jobs that waiting requests can join."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("room", sa.Integer(), nullable=False, server_default="0"))
    op.create_index(op.f("ix_jobs_model_id_id"), "jobs", ["model_id", "id"])
    op.create_table(
        "erasures",
        sa.Column("request_id", sa.String(), nullable=False),
        sa.Column("model_id", sa.String(), nullable=False),
        sa.Column("tested_version", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_erasures_model_id")),
        sa.ForeignKeyConstraint(["request_id"], ["forget_requests.id"], name=op.f("fk_erasures_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_erasures")),
    )
    op.create_index(
        op.f("ix_erasures_model_id_tested_version_request_id"),
        "erasures",
        ["model_id", "tested_version", "request_id"],
    )

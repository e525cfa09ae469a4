"""Access requests, a request's scope, and groups. Earlier requests are erasures of their samples."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"
_TABLE = "forget_requests"


def upgrade() -> None:
    op.add_column(_TABLE, sa.Column("kind", sa.String(), nullable=False, server_default="erasure"))
    op.add_column(_TABLE, sa.Column("scope", sa.String(), nullable=False, server_default="samples"))
    op.add_column(_TABLE, sa.Column("group_id", sa.String(), nullable=True))
    op.create_index(op.f(f"ix_{_TABLE}_group_id"), _TABLE, ["group_id"])

"""What answers for a model while it catches up. No model that was stored earlier is held back."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("models", sa.Column("standby", sa.String(), nullable=True))
    op.add_column("models", sa.Column("standby_version", sa.Integer(), nullable=True))
    op.add_column(
        "forget_requests", sa.Column("awaited", sa.Boolean(), nullable=False, server_default=sa.false())
    )

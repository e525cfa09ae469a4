"""The version that stands in for version 0 once that is destroyed."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("models", sa.Column("base_version", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("models", sa.Column("base_ratio", sa.Double(), nullable=False, server_default="1"))

"""Versions as rows of pieces, and their pruning. A file that was stored whole is its own single piece."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("model_versions", sa.Column("pruned_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column(
        "model_versions", sa.Column("is_freed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    versions = sa.table("model_versions", sa.column("folder", sa.String()), sa.column("files", sa.JSON()))
    for folder, files in op.get_bind().execute(sa.select(versions)).all():
        for file in files:
            file["pieces"] = [
                {"key": f"{folder}/{file['path']}", "size": file["size"], "sha256": file["sha256"]}
            ]
        op.execute(versions.update().where(versions.c.folder == folder).values(files=files))

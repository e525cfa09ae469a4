from datetime import datetime

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table


class Model(Table):
    __tablename__ = "models"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    source: Mapped[str]
    revision: Mapped[str | None]
    dtype: Mapped[str | None]
    status: Mapped[str]
    error: Mapped[Json | None]
    head_version: Mapped[int | None]
    created_at: Mapped[datetime]


class Version(Table):
    """Its files never change. The primary key leaves a parent room for only one child."""

    __tablename__ = "model_versions"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    parent: Mapped[int | None]
    folder: Mapped[str] = mapped_column(unique=True)
    digest: Mapped[str]
    files: Mapped[list[Json]]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    created_at: Mapped[datetime]
    pruned_at: Mapped[datetime | None]
    is_freed: Mapped[bool] = mapped_column(default=False, server_default=false())  # after its pruning

    model: Mapped[Model] = relationship()

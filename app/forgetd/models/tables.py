from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, false, select, true
from sqlalchemy.orm import InstrumentedAttribute, Mapped, Session, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.store.snapshots import Snapshot, StoredFile

Only = Collection[str] | None  # the names of the models that a key may see; None is all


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
    succeeds: Mapped[str | None] = mapped_column(index=True)  # a model's name
    rebuild: Mapped[Json | None]
    adapter: Mapped[Json | None]
    retention: Mapped[Json | None]
    standby: Mapped[str | None]  # what answers in place of the head, while that catches up
    standby_version: Mapped[int | None]
    base_version: Mapped[int] = mapped_column(default=0)  # It stands in for version 0 once that is destroyed.
    base_ratio: Mapped[float] = mapped_column(default=1.0)  # its perplexity over version 0's
    created_at: Mapped[datetime]


class Version(Table):
    """Its files never change. The primary key leaves a parent room for only one child."""

    __tablename__ = "model_versions"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    parent: Mapped[int | None]
    restores: Mapped[int | None]  # the version whose files a rollback brought back
    folder: Mapped[str] = mapped_column(unique=True)
    digest: Mapped[str]
    files: Mapped[list[Json]]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    created_at: Mapped[datetime]
    pruned_at: Mapped[datetime | None]
    is_freed: Mapped[bool] = mapped_column(default=False, server_default=false())  # after its pruning

    model: Mapped[Model] = relationship()


class Export(Table):
    """A version as an adapter. Its files go when that version is pruned, or the one beneath it."""

    __tablename__ = "exports"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    max_rank: Mapped[int]
    version: Mapped[int | None]
    base_version: Mapped[int | None]  # None over a registered adapter's base
    folder: Mapped[str | None]
    files: Mapped[list[Json] | None]
    body: Mapped[Json | None]
    envelope: Mapped[Json | None]


def of_models(
    model_id: InstrumentedAttribute[Any], only: Only, name: str | None = None
) -> ColumnElement[bool]:
    """The filter of a list: what a key may see, and the one model that it asks for."""
    ids = select(Model.id)
    seen = true() if only is None else model_id.in_(ids.where(Model.name.in_(only)).correlate(None))
    return seen & (model_id == ids.filter_by(name=name).scalar_subquery()) if name else seen


def lock_model(session: Session, model: Model) -> None:
    """Until the transaction ends, and as it now stands. Other rows can still be made to point at it."""
    session.flush()
    session.refresh(model, with_for_update={"key_share": True})


def snapshot(version: Version | Export) -> Snapshot:
    return Snapshot(version.folder or "", tuple(map(StoredFile.model_validate, version.files or ())))

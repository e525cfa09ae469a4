from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.jobs.tables import Job
from forgetd.keys.tables import ApiKey
from forgetd.models.tables import Model


class ForgetRequest(Table):
    """Everything about a request except its text, which is in the vault."""

    __tablename__ = "forget_requests"
    __table_args__ = (
        UniqueConstraint("api_key_id", "idempotency_key"),
        Index(None, "reapplies", "model_id", unique=True),
        Index(None, "model_id", "id"),
        Index(None, "status", "id"),
        Index(None, "status", "due_at"),
        Index(None, "samples_deleted_at", "finished_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    api_key_id: Mapped[str] = mapped_column(ForeignKey(ApiKey.id))
    idempotency_key: Mapped[str | None]  # This and the next are keyed hashes.
    body_fingerprint: Mapped[str | None]

    annotation: Mapped[str]
    method: Mapped[str]
    dry_run: Mapped[bool]
    review: Mapped[bool]
    check_scope: Mapped[bool]
    allow_public: Mapped[bool]
    sample_count: Mapped[int]
    external_id: Mapped[str | None] = mapped_column(index=True)
    regulation: Mapped[str]
    reapplies: Mapped[str | None]  # the request to the model's predecessor that this is a copy of

    status: Mapped[str]
    outcome: Mapped[str | None]
    error: Mapped[Json | None]
    model_version: Mapped[int | None]
    skipped_samples: Mapped[int | None]
    text_sent_to: Mapped[str | None]

    received_at: Mapped[datetime]
    due_at: Mapped[datetime]
    extended_at: Mapped[datetime | None]
    samples_deleted_at: Mapped[datetime | None]
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    model: Mapped[Model] = relationship()
    job: Mapped[Job] = relationship()


class Erasure(Table):
    """A request that ended `unlearned`. What it is tested with is in the vault."""

    __tablename__ = "erasures"
    __table_args__ = (Index(None, "model_id", "tested_version", "request_id"),)

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    tested_version: Mapped[int]  # the latest version that it was tested on


class Event(Table):
    """Triggers make the database refuse to change or delete a row."""

    __tablename__ = "request_events"
    __table_args__ = (Index(None, "request_id", "id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"))
    type: Mapped[str]
    api_key_id: Mapped[str | None] = mapped_column(ForeignKey(ApiKey.id))
    details: Mapped[Json]
    at: Mapped[datetime]

    api_key: Mapped[ApiKey | None] = relationship()


class Preview(Table):
    """Its text is in the vault under its job's id, until that job ends."""

    __tablename__ = "previews"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"))
    annotation: Mapped[str]
    text_sent_to: Mapped[str | None]
    marks: Mapped[Json | None]

    job: Mapped[Job] = relationship()


class Review(Table):
    """Made when a request is first held. It has offsets only: the text stays in the vault."""

    __tablename__ = "reviews"

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    marks: Mapped[Json]
    edited: Mapped[bool] = mapped_column(default=False)
    decision: Mapped[Json | None]

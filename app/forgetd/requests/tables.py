from datetime import UTC, datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from forgetd.database.columns import Json, Table
from forgetd.jobs.tables import Job
from forgetd.keys.tables import ApiKey
from forgetd.models.tables import Model
from forgetd.requests import deadlines
from forgetd.requests.references import folded


class ForgetRequest(Table):
    """Everything about a request except its text, which is in the vault."""

    __tablename__ = "forget_requests"
    __table_args__ = (
        UniqueConstraint("api_key_id", "idempotency_key"),
        Index(None, "reapplies", "model_id", unique=True),
        Index(None, "model_id", "id"),
        Index(None, "status", "id"),
        Index(None, "status", "late_from"),
        Index(None, "samples_deleted_at", "finished_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    api_key_id: Mapped[str] = mapped_column(ForeignKey(ApiKey.id))
    idempotency_key: Mapped[str | None]  # This and the next are keyed hashes.
    body_fingerprint: Mapped[str | None]

    kind: Mapped[str] = mapped_column(default="erasure")  # or "access"
    scope: Mapped[str] = mapped_column(default="samples")
    group_id: Mapped[str | None] = mapped_column(index=True)
    annotation: Mapped[str]
    method: Mapped[str]
    dry_run: Mapped[bool]
    review: Mapped[bool]
    check_scope: Mapped[bool]
    allow_public: Mapped[bool]
    sample_count: Mapped[int]
    external_id: Mapped[str | None] = mapped_column(index=True)
    folded_reference: Mapped[str | None]
    regulation: Mapped[str]
    reapplies: Mapped[str | None]  # the request to the model's predecessor that this is a copy of
    awaited: Mapped[bool] = mapped_column(default=False)  # The head is not served until it honours this.

    status: Mapped[str]
    outcome: Mapped[str | None]
    error: Mapped[Json | None]
    model_version: Mapped[int | None]
    skipped_samples: Mapped[int | None]
    text_sent_to: Mapped[str | None]

    received_at: Mapped[datetime]
    utc_offset_minutes: Mapped[int]  # at which its days are counted
    due_at: Mapped[datetime]
    late_from: Mapped[datetime]  # the end of that day
    extended_at: Mapped[datetime | None]
    extended_late: Mapped[bool] = mapped_column(default=False)
    samples_deleted_at: Mapped[datetime | None]
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    model: Mapped[Model] = relationship()
    job: Mapped[Job] = relationship()

    @validates("external_id")
    def _also_folded(self, _name: str, reference: str | None) -> str | None:
        self.folded_reference = reference and folded(reference)
        return reference

    def start_deadline(self, received_at: datetime, default_days: int) -> None:
        self.received_at = received_at.astimezone(UTC)
        self.utc_offset_minutes = deadlines.offset_of(received_at)
        self._set_due(deadlines.due_at(self.regulation, self.local(received_at), default_days))

    def extend_deadline(self, moment: datetime, default_days: int) -> None:
        self.extended_at, self.extended_late = moment, moment >= self.late_from
        received_at, due = self.local(self.received_at), self.local(self.due_at)
        self._set_due(deadlines.extended(self.regulation, received_at, due, default_days))

    def local(self, moment: datetime) -> datetime:
        return deadlines.local(moment, self.utc_offset_minutes)

    def _set_due(self, due: datetime) -> None:
        self.due_at, self.late_from = due.astimezone(UTC), deadlines.late_from(due).astimezone(UTC)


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

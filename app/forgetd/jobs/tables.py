from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.models.tables import Model

_RUNNING = text("status = 'running'")


class Job(Table):
    __tablename__ = "jobs"
    __table_args__ = (
        # Two jobs that started from one parent would undo each other.
        Index(
            "one_running_job_per_model",
            "model_id",
            unique=True,
            postgresql_where=_RUNNING,
            sqlite_where=_RUNNING,
        ),
        Index(None, "status", "id"),
        Index(None, "model_id", "id"),
        Index(None, "status", "model_id", "id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"))
    status: Mapped[str]
    phase: Mapped[str | None]
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[Json | None]
    attempt: Mapped[int] = mapped_column(default=0)  # The fencing token: it only ever grows.
    lost_attempts: Mapped[int] = mapped_column(default=0)  # An orderly shutdown does not count.
    outages: Mapped[int] = mapped_column(default=0, server_default="0")  # that it has waited out
    room: Mapped[int] = mapped_column(default=0, server_default="0")  # for more requests, while it waits
    worker_id: Mapped[str | None]
    run_after: Mapped[datetime]
    lease_expires_at: Mapped[datetime | None]
    deadline_at: Mapped[datetime | None]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    model: Mapped[Model | None] = relationship()
    served: Mapped[list["JobRequest"]] = relationship()


class JobRequest(Table):
    """Which requests a job serves. A retried request has a row for each of its jobs."""

    __tablename__ = "job_requests"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)


class Worker(Table):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]


class PhaseTotal(Table):
    """What workers have spent in each phase. Here, the API can show it without reaching them."""

    __tablename__ = "phase_totals"

    phase: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
    seconds: Mapped[float]


class DeploymentCheck(Table):
    __tablename__ = "deployment_checks"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    deployment: Mapped[str]
    result: Mapped[Json | None]

    job: Mapped[Job] = relationship()

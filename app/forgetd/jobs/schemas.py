"""Jobs as callers see them."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from forgetd.database.pages import PageQuery
from forgetd.fields import Failure, ModelName


class JobKind(StrEnum):
    PREPARE = "prepare"
    FORGET = "forget"
    ANNOTATE = "annotate"
    CHECK = "check"
    ROLLBACK = "rollback"


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobQuery(PageQuery):
    model: ModelName | None = None
    status: JobStatus | None = None


class JobView(BaseModel):
    id: str = Field(examples=["job_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    kind: JobKind
    model: str | None = Field(description="Null for a preview or a check.", examples=["support-bot"])
    status: JobStatus
    phase: str | None = Field(examples=["unlearning"])
    progress: float = Field(description="From 0 to 1 over the whole attempt.", examples=[0.42])
    attempt: int = Field(description="How many times a worker has claimed the job.")
    requests: list[str] = Field(description="The ids of the requests that it serves.")
    error: Failure | None = Field(description="Why it failed, or why its last attempt was given up.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

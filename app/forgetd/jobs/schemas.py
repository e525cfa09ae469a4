"""Jobs and deployment checks as callers send and see them. A check holds offsets, never a secret."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from forgetd.database.pages import PageQuery
from forgetd.fields import Failure, Input, ModelName


class JobKind(StrEnum):
    PREPARE = "prepare"
    FORGET = "forget"
    ANNOTATE = "annotate"
    CHECK = "check"
    AUDIT = "audit"
    EXPORT = "export"
    ROLLBACK = "rollback"


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def has_ended(self) -> bool:
        return self not in (JobStatus.QUEUED, JobStatus.RUNNING)


class JobQuery(PageQuery):
    model: ModelName | None = None
    status: JobStatus | None = None


class JobView(BaseModel):
    id: str = Field(examples=["job_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    kind: JobKind
    model: str | None = Field(
        description="Null for a preview, a check, an audit or an export.", examples=["support-bot"]
    )
    status: JobStatus
    phase: str | None = Field(examples=["unlearning"])
    progress: float = Field(description="From 0 to 1 over the whole attempt.", examples=[0.42])
    attempt: int = Field(description="How many times a worker has claimed the job.")
    requests: list[str] = Field(description="The ids of the requests that it serves.")
    error: Failure | None = Field(description="Why it failed, or why its last attempt was given up.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class NewCheck(Input):
    deployment: ModelName = Field(
        description="A NAME of `FORGETD_DEPLOYMENTS__NAME__URL`.", examples=["prod"]
    )


class Leak(BaseModel):
    request_id: str
    external_id: str | None
    sample: int | None = Field(description="With `start` and `end`, where the secret first occurs.")
    message: int | None = Field(
        default=None, exclude_if=lambda index: index is None, description="In a chat."
    )
    start: int | None
    end: int | None


class CheckResult(BaseModel):
    verdict: Literal["leaking", "nothing_found", "nothing_tested"]
    leaks: list[Leak]
    requests_tested: int
    secrets_tested: int
    secrets_untested: int = Field(
        description="Nothing comes before them, or the prompt would give them away."
    )
    untested: list[str] = Field(description="Erasures that left nothing to ask with.")


class CheckView(BaseModel):
    id: str
    deployment: str
    status: JobStatus
    progress: float
    error: Failure | None
    result: CheckResult | None = Field(
        description="Null until `completed`. A check that failed shows nothing."
    )
    created_at: datetime
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status.has_ended

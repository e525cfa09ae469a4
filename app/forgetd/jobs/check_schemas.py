"""Deployment checks as callers send and see them. They hold offsets, never a secret."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from forgetd.fields import Failure, Input, ModelName
from forgetd.jobs.schemas import JobStatus


class NewCheck(Input):
    deployment: ModelName = Field(
        description="A NAME of `FORGETD_DEPLOYMENTS__NAME__URL`.", examples=["prod"]
    )


class Leak(BaseModel):
    request_id: str
    external_id: str | None
    sample: int | None = Field(description="With `start` and `end`, where the secret first occurs.")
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
        return self.status not in (JobStatus.QUEUED, JobStatus.RUNNING)

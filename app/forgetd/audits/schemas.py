"""Audits as callers send and see them."""

from datetime import datetime

from pydantic import BaseModel, Field

from forgetd.audits.results import AuditResult
from forgetd.fields import Failure, Input
from forgetd.jobs.schemas import JobStatus


class NewAudit(Input):
    version: int | None = Field(default=None, ge=0, lt=2**31, description="By default, the head.")
    secrets: int = Field(default=32, ge=1, le=1024, description="The most that are drawn to be attacked.")


class AuditView(BaseModel):
    id: str
    version: int
    status: JobStatus
    progress: float
    error: Failure | None
    result: AuditResult | None = Field(description="Null until `completed`.")
    created_at: datetime
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status.has_ended

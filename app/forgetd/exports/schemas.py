"""Exports as callers send and see them."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field

from forgetd.exports.results import ExportResult
from forgetd.fields import Failure, Input
from forgetd.jobs.schemas import JobStatus

Rank = Literal[16, 32, 64, 128, 256, 512]  # vLLM takes each of them as `--max-lora-rank`.
RANKS: tuple[Rank, ...] = get_args(Rank)


class NewExport(Input):
    max_rank: Rank = Field(default=512, description="The lowest rank that passes is taken, up to this.")


class ExportView(BaseModel):
    id: str
    version: int | None = Field(description="The head when the job ran. Null until `completed`.")
    status: JobStatus
    progress: float
    error: Failure | None
    result: ExportResult | None
    created_at: datetime
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status.has_ended

"""Events as callers see them."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

Detail = str | int | bool | None


class EventType(StrEnum):
    RECEIVED = "received"
    STARTED = "started"
    INTERRUPTED = "interrupted"
    AWAITING_REVIEW = "awaiting_review"
    SPANS_READ = "spans_read"
    SPANS_EDITED = "spans_edited"
    APPROVED = "approved"
    REJECTED = "rejected"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    RETRIED = "retried"
    EXTENDED = "extended"
    UNDONE = "undone"
    SAMPLES_DELETED = "samples_deleted"


class EventView(BaseModel):
    id: int
    type: EventType
    at: datetime
    actor: str | None = Field(description="The name of the API key; null if the service did it.")
    details: dict[str, Detail]

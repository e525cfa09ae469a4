from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Json, Table


class StoredReport(Table):
    """Written once, when a job ends, and served as it was written."""

    __tablename__ = "reports"
    __table_args__ = (Index(None, "model_id", "number", unique=True),)

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True, index=True)
    body: Mapped[Json]
    # These are null only in reports from before there were signatures, which are in no chain.
    model_id: Mapped[str | None]
    number: Mapped[int | None]
    envelope: Mapped[Json | None]
    created_at: Mapped[datetime]

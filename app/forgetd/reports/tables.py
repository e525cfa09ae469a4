from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Json, Table


class StoredReport(Table):
    """Written once, when a job ends, and served as it was written."""

    __tablename__ = "reports"

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    body: Mapped[Json]
    created_at: Mapped[datetime]

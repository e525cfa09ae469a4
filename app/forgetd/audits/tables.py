from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.jobs.tables import Job


class Audit(Table):
    __tablename__ = "audits"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    version: Mapped[int]
    most_secrets: Mapped[int]
    body: Mapped[Json | None]
    envelope: Mapped[Json | None]

    job: Mapped[Job] = relationship()

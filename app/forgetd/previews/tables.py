from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.jobs.tables import Job


class Preview(Table):
    """Its text is in the vault under its job's id, until that job ends."""

    __tablename__ = "previews"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"))
    annotation: Mapped[str]
    text_sent_to: Mapped[str | None]
    marks: Mapped[Json | None]

    job: Mapped[Job] = relationship()

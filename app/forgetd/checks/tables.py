from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.jobs.tables import Job


class DeploymentCheck(Table):
    __tablename__ = "deployment_checks"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    deployment: Mapped[str]
    result: Mapped[Json | None]

    job: Mapped[Job] = relationship()

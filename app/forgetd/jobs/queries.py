"""Reading the job table."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, exists, or_, select, true
from sqlalchemy.orm import aliased

from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model


def next_claimable(moment: datetime, models: Sequence[str]) -> Select[Job]:
    """The oldest job that is due and whose model is free, and one of `models` if any are given."""
    other = aliased(Job)
    model_is_busy = exists().where(other.model_id == Job.model_id, other.status == JobStatus.RUNNING)
    model_is_preparing = exists().where(Model.id == Job.model_id, Model.status == ModelStatus.PREPARING)
    is_ours = or_(Job.model_id.is_(None), Job.model.has(Model.name.in_(models))) if models else true()
    return (
        select(Job)
        .where(Job.status == JobStatus.QUEUED, Job.run_after <= moment, ~model_is_busy, is_ours)
        .where(or_(Job.kind == JobKind.PREPARE, ~model_is_preparing))
        .order_by(Job.id)
        .limit(1)
    )


def running() -> Select[Job]:
    return select(Job).where(Job.status == JobStatus.RUNNING)

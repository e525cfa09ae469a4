"""Reading the job table."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, exists, or_, select, union_all
from sqlalchemy.orm import aliased

from forgetd.jobs.schemas import JobKind, JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model

_WITHOUT_A_MODEL = 16  # Any number of those can run, so workers that claim together must find one each.


def next_claimable(moment: datetime, models: Sequence[str]) -> Select[Job]:
    """The oldest job that is due and whose model is free, and one of `models` if any are given.

    It looks at the front of each model's line, so a long line behind a busy model costs nothing.
    """
    waiting, other = aliased(Job), aliased(Job)
    due = select(waiting.id).where(waiting.status == JobStatus.QUEUED, waiting.run_after <= moment)
    due = due.order_by(waiting.model_id, waiting.id)
    can_start = or_(waiting.kind == JobKind.PREPARE, Model.status != ModelStatus.PREPARING)
    front = due.where(waiting.model_id == Model.id, can_start).limit(1).correlate(Model).scalar_subquery()
    is_busy = exists().where(other.model_id == Model.id, other.status == JobStatus.RUNNING)
    fronts = select(front).select_from(Model).where(~is_busy, *([Model.name.in_(models)] if models else []))
    loose = select(due.where(waiting.model_id.is_(None)).limit(_WITHOUT_A_MODEL).subquery())
    candidates = Job.id.in_(union_all(fronts, loose))
    # The status is checked again once the row is locked. Adding "" keeps a planner from walking an index of
    # all jobs in search of these few.
    return select(Job).where(candidates, Job.status + "" == JobStatus.QUEUED).order_by(Job.id + "").limit(1)


def running() -> Select[Job]:
    return select(Job).where(Job.status == JobStatus.RUNNING)

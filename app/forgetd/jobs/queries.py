"""Reading the job table, for workers and for callers."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from sqlalchemy import Select, bindparam, exists, or_, select, union_all
from sqlalchemy.orm import aliased, joinedload, selectinload

from forgetd.database.pages import Page, paginate
from forgetd.errors import not_found
from forgetd.fields import view_of
from forgetd.jobs.schemas import JobKind, JobQuery, JobStatus, JobView
from forgetd.jobs.tables import Job
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model, Only, of_models
from forgetd.service import Service

_WITHOUT_A_MODEL = 16  # Any number of those can run, so workers that claim together must find one each.


def next_claimable(moment: datetime, models: Sequence[str]) -> Select[Job]:
    """The oldest job that is due and whose model is free, and one of `models` if any are given.

    It looks at the front of each model's line, so a long line behind a busy model costs nothing.
    """
    return _claimable(tuple(models)).params(moment=moment)


@lru_cache
def _claimable(models: tuple[str, ...]) -> Select[Job]:
    """Building it takes far longer than running it."""
    moment = bindparam("moment", type_=Job.run_after.type)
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


def get_job(service: Service, job_id: str) -> JobView:
    with service.database.read() as session:
        if job := session.get(Job, job_id):
            return _view(job)
    raise not_found("job")


def list_jobs(service: Service, query: JobQuery, only: Only = None) -> Page[JobView]:
    rows = select(Job).options(joinedload(Job.model), selectinload(Job.served))
    rows = rows.where(of_models(Job.model_id, only, query.model))
    if query.status:
        rows = rows.where(Job.status == query.status)
    with service.database.read() as session:
        return paginate(session, rows, Job.id, query.limit, query.cursor, _view)


def _view(job: Job) -> JobView:
    model = job.model.name if job.model else None
    return view_of(JobView, job, model=model, requests=[link.request_id for link in job.served])

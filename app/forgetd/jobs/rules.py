"""Showing jobs to callers."""

from sqlalchemy import select
from sqlalchemy.orm import joinedload, selectinload

from forgetd.database.pages import Page, paginate
from forgetd.errors import not_found
from forgetd.jobs.schemas import JobQuery, JobView
from forgetd.jobs.tables import Job
from forgetd.models.tables import Only, of_models
from forgetd.service import Service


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
    return JobView(
        id=job.id,
        kind=job.kind,
        model=job.model.name if job.model else None,
        status=job.status,
        phase=job.phase,
        progress=job.progress,
        attempt=job.attempt,
        requests=[link.request_id for link in job.served],
        error=job.error,
        created_at=job.created_at,
        started_at=job.started_at,
        finished_at=job.finished_at,
    )

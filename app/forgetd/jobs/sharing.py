"""Which waiting requests are served by one job: erasures share a version, and dry runs their batches."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.methods import METHODS
from forgetd.models.tables import Model
from forgetd.requests.tables import ForgetRequest
from forgetd.reviews.tables import Review

MOST_REQUESTS = 64
Sharing = Literal["dry_runs", "erasures"] | None


def kind_of_sharing(session: Session, request: ForgetRequest) -> Sharing:
    """The baselines judge means over a request, so each needs a version of its own."""
    review = session.get(Review, request.id) if request.review else None
    if request.review and not (review and review.decision):
        return None
    return "dry_runs" if request.dry_run else "erasures" if METHODS[request.method].guarded else None


def last_job(session: Session, model: Model) -> tuple[Job | None, Sharing]:
    """If it has room. Only the last, so that no request overtakes one that was sent before it."""
    # Two requests that arrive together would otherwise each start a job. A running job's publishing
    # takes this lock after the job's; that cannot deadlock, since only a queued job is locked here.
    session.execute(select(Model.id).where(Model.id == model.id).with_for_update(key_share=True))
    last = session.scalar(select(Job.id).where(Job.model_id == model.id).order_by(Job.id.desc()).limit(1))
    has_dry_runs = (
        select(ForgetRequest.dry_run).where(ForgetRequest.job_id == last).limit(1).scalar_subquery()
    )
    open_job = select(Job, has_dry_runs).where(Job.id == last, Job.status == JobStatus.QUEUED, Job.room > 0)
    found = session.execute(
        open_job.with_for_update(of=Job).execution_options(populate_existing=True)
    ).first()
    return (found[0], "dry_runs" if found[1] else "erasures") if found else (None, None)

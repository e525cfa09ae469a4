"""Which waiting requests are served by one job: erasures share a version, and dry runs their batches."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model
from forgetd.requests.tables import ForgetRequest
from forgetd.reviews.tables import Review

MOST_REQUESTS = 64


def can_share(session: Session, request: ForgetRequest) -> bool:
    """The baselines judge means over a request, so each needs a version of its own."""
    review = session.get(Review, request.id) if request.review else None
    awaits_review = request.review and not (review and review.decision)
    return (request.dry_run or request.method == "seul_guarded") and not awaits_review


def job_with_room(session: Session, model: Model, *, dry_run: bool) -> Job | None:
    """Only the model's last job, so that no request overtakes one that was sent before it."""
    # Two requests that arrive together would otherwise each start a job. A running job's publishing
    # takes this lock after the job's; that cannot deadlock, since only a queued job is locked here.
    session.execute(select(Model.id).where(Model.id == model.id).with_for_update(key_share=True))
    last = session.scalar(select(Job.id).where(Job.model_id == model.id).order_by(Job.id.desc()).limit(1))
    is_unlike = exists().where(ForgetRequest.job_id == last, ForgetRequest.dry_run != dry_run)
    open_job = select(Job).where(Job.id == last, Job.status == JobStatus.QUEUED, Job.room > 0, ~is_unlike)
    return session.scalar(open_job.with_for_update().execution_options(populate_existing=True))

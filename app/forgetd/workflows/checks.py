"""Deployment checks: asking an endpoint elsewhere for the secrets that a model's erasures removed."""

from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session, joinedload

from forgetd.database.columns import new_id
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import InvalidInputError, NotFoundError
from forgetd.fields import view_of
from forgetd.jobs import transitions
from forgetd.jobs.schemas import CheckResult, CheckView, JobKind, JobStatus, NewCheck
from forgetd.jobs.tables import DeploymentCheck
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.rules import find_model
from forgetd.service import Service
from forgetd.workflows.queueing import end_job


def start_check(service: Service, model: str, new: NewCheck) -> CheckView:
    """The prompts name people, so they go only where the operator's own settings say."""
    if (deployment := new.deployment.lower()) not in (known := service.settings.deployments):
        detail = f"It is not in FORGETD_DEPLOYMENTS__NAME__URL. Configured: {', '.join(known) or 'none'}"
        raise InvalidInputError("unknown_deployment", detail, ["deployment"])
    with service.database.write() as session:
        model_id = find_model(session, model).id
        check = DeploymentCheck(id=new_id("chk"), model_id=model_id, deployment=deployment)
        service.backlog.admit_one(session)
        check.job = transitions.enqueue(session, JobKind.CHECK, None)
        session.add(check)
        return _view(check)


def finish_check(session: Session, held: Claim, result: CheckResult) -> None:
    job = hold(session, held)
    session.execute(update(DeploymentCheck).filter_by(job_id=job.id).values(result=result.model_dump()))
    end_job(session, job, JobStatus.COMPLETED)


def get_check(service: Service, model: str, check_id: str) -> CheckView:
    with service.database.read() as session:
        if check := session.scalar(_of(session, model).where(DeploymentCheck.id == check_id)):
            return _view(check)
    raise NotFoundError("unknown_check", "This model has no deployment check of this id")


def list_checks(service: Service, model: str, query: PageQuery) -> Page[CheckView]:
    with service.database.read() as session:
        return paginate(session, _of(session, model), DeploymentCheck.id, query.limit, query.cursor, _view)


def _of(session: Session, model: str) -> Select[DeploymentCheck]:
    checks = select(DeploymentCheck).filter_by(model_id=find_model(session, model).id)
    return checks.options(joinedload(DeploymentCheck.job))


def _view(check: DeploymentCheck) -> CheckView:
    error = check.job.error if check.job.status == JobStatus.FAILED else None
    own = {"id": check.id, "deployment": check.deployment, "result": check.result}
    return view_of(CheckView, check.job, **own, error=error)

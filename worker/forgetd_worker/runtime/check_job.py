"""A `check` job: ask a deployment for every secret that the model's erasures removed."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.checks.schemas import CheckResult, Leak
from forgetd.checks.tables import DeploymentCheck
from forgetd.erasures import ledger
from forgetd.erasures.schemas import ErasedSecret
from forgetd.errors import JobError
from forgetd.jobs import transitions
from forgetd.jobs.transitions import Claim
from forgetd.requests.samples import RequestText
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint
from forgetd_worker.progress import Progress
from forgetd_worker.runtime.loaded import Loaded
from forgetd_worker.verification.deployed import can_be_asked, gives_out


@dataclass(frozen=True)
class _Question:
    place: Leak
    wordings: list[ErasedSecret]


def run_check_job(service: Service, held: Claim, _loaded: Loaded, progress: Progress) -> str:
    with service.database.read() as session:
        check = session.scalars(select(DeploymentCheck).filter_by(job_id=held.job_id)).one()
        done = select(ForgetRequest.id).filter_by(model_id=check.model_id, outcome="unlearned")
        unlearned, questions = set(session.scalars(done)), _questions(session, service, check.model_id)
    if (target := service.settings.deployments.get(check.deployment)) is None:
        raise JobError(
            "unknown_deployment", "The worker lacks this deployment's FORGETD_DEPLOYMENTS__ settings."
        )
    key = target.api_key.get_secret_value() if target.api_key else None
    endpoint = OpenAiEndpoint(str(target.url), target.model, key, target.timeout_seconds)
    try:
        leaks = [
            one.place
            for one, share in progress.phase("probing", 0, 1).each(questions)
            if any(gives_out(endpoint, target.api, wording, share) for wording in one.wordings)
        ]
    except EndpointError as error:
        raise JobError("deployment_unavailable", f"The deployment could not be checked: {error}") from None
    tested = {one.place.request_id for one in questions}
    result = CheckResult(
        verdict="leaking" if leaks else "nothing_found" if questions else "nothing_tested",
        leaks=leaks,
        requests_tested=len(tested),
        secrets_tested=len(questions),
        untested=sorted(unlearned - tested),
    )
    with service.database.write() as session:
        transitions.finish_check(session, held)
        session.get_one(DeploymentCheck, check.id).result = result.model_dump()
    return result.verdict


def _questions(session: Session, service: Service, model_id: str) -> list[_Question]:
    questions = []
    for request_id, own in sorted(ledger.due_for_a_test(session, service.vault, model_id, None).items()):
        samples = service.vault.get(session, request_id, Contents.SAMPLES, RequestText).samples
        external_id, by_value = session.get_one(ForgetRequest, request_id).external_id, defaultdict(list)
        for secret in filter(can_be_asked, own.secrets):
            by_value[secret.value].append(secret)
        for value, wordings in by_value.items():
            found = (
                (index, at, at + len(value))
                for index, one in enumerate(samples)
                if (at := one.text.find(value)) >= 0
            )
            sample, start, end = next(found, (None, None, None))
            place = Leak(request_id=request_id, external_id=external_id, sample=sample, start=start, end=end)
            questions.append(_Question(place, wordings))
    return questions

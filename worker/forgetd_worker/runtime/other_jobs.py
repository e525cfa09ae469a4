"""The jobs that need no pipeline: `prepare`, `annotate` and `check`."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from forgetd.completions import servers
from forgetd.errors import JobError
from forgetd.jobs.schemas import CheckResult, Leak
from forgetd.jobs.tables import DeploymentCheck
from forgetd.jobs.transitions import Claim
from forgetd.keys.rules import authenticate
from forgetd.models.schemas import ModelTexts
from forgetd.models.tables import Model, Version, snapshot
from forgetd.requests import ledger
from forgetd.requests.samples import ErasedSecret, ErasedSecrets, RequestText
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.store.store import folder_of
from forgetd.vault.tables import Contents
from forgetd.workflows import attempts, checks, publish, review
from forgetd.workflows.registration import line_of
from forgetd.workflows.review import preview_of_job
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint
from forgetd_worker.facts.marking import as_marks
from forgetd_worker.progress import Progress
from forgetd_worker.registration import Source, choose_held_out, keep_statistics, make_version_0
from forgetd_worker.runtime.rebuild_job import rebuild
from forgetd_worker.runtime.work import Loaded
from forgetd_worker.verification.deployed import Deployment, can_be_asked
from forgetd_worker.weights.language_model import LanguageModel

_CANNOT_TELL = (
    "Nothing came out, but the deployment does not answer the control prompts as this model does, so that "
    "shows nothing. Check its model's name and `api`, and that it adds no template or system prompt."
)


def run_prepare_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    """Read the registration, make version 0, commit it."""
    settings, draft = service.settings, loaded.cache.copies.draft
    with service.database.read() as session:
        row = session.get_one(Model, held.model_id)
        source = Source(row.source, row.revision, row.dtype, (row.adapter or {}).get("base"))
        texts = service.vault.get(session, row.id, Contents.MODEL_TEXTS, ModelTexts)

    progress.phase("fetching", 0.0, 0.2)
    loaded.clear()
    model, commit, adapter = make_version_0(source, settings.model_roots, draft, settings.device)
    rebuilt = None
    if row.rebuild:
        model, rebuilt = rebuild(service, row.id, model, loaded, progress.part(0.2, 0.9))
        progress = progress.part(0.9, 1)
    held_out = choose_held_out(model, texts.general, settings.seed, progress.phase("sampling", 0.2, 0.3))
    keep_statistics(model, texts.general, settings.seed, draft, progress.phase("statistics", 0.3, 0.95))

    progress.phase("publishing", 0.95, 1.0)
    base = loaded.cache.copies.publish_draft(folder_of(held.job_id, held.attempt), None)
    with service.database.write() as session:
        publish.finish_preparing(session, held, base, model.dtype_name, commit)
        service.vault.put(session, row.id, Contents.HELD_OUT, held_out)
        row = session.get_one(Model, row.id)
        row.rebuild, row.adapter = (own.model_dump() if own else None for own in (rebuilt, adapter))
    loaded.cache.keep(base, model)
    return "ready"


def run_preview_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    """Find the spans of a preview's text."""
    with service.database.read() as session:
        preview = preview_of_job(session, held.job_id)
        text = service.vault.get(session, held.job_id, Contents.SAMPLES, RequestText)

    def base() -> LanguageModel:
        with service.database.read() as session:
            model = session.get_one(Model, preview.model_id)
            version = session.get_one(Version, (model.id, model.base_version))
            stored, dtype = snapshot(version), str(version.model.dtype)
        return loaded.cache.borrow(stored, dtype)

    if host := loaded.annotator.settings.recipient(preview.annotation):
        with service.database.write() as session:
            attempts.note_recipient(session, held, host)
    texts, step = [text.samples[0].text], progress.phase("annotating", 0, 1)
    found = loaded.annotator.annotate(texts, preview.annotation, text.subject_identifiers, base, step)
    with service.database.write() as session:
        review.finish_preview(session, held, as_marks(found))
    return "annotated"


@dataclass(frozen=True)
class _Question:
    place: Leak
    wordings: list[ErasedSecret]


def run_check_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    """Ask a deployment for every secret that was removed from the model or its predecessors."""
    with service.database.read() as session:
        check = session.scalars(select(DeploymentCheck).filter_by(job_id=held.job_id)).one()
        line = line_of(session, session.get_one(Model, check.model_id))
        ready = next((model for model in line if model.head_version is not None), None)
        head = ready and snapshot(session.get_one(Version, (ready.id, ready.head_version)))
        applied = ledger.ever_applied(*(model.id for model in line))
        erasures, every = set(session.scalars(applied)), _questions(session, service, applied)
    questions = [question for question in every if question.wordings]
    if (target := service.settings.deployments.get(check.deployment)) is None:
        detail = "The worker lacks this deployment's FORGETD_DEPLOYMENTS__ settings."
        raise JobError("unknown_deployment", detail)
    key = target.api_key.get_secret_value() if target.api_key else None
    is_hosted_here = key and authenticate(service, [key])[0]
    unfiltered = {servers.UNFILTERED_HEADER: servers.unfiltered_token(service)} if is_hosted_here else {}
    endpoint = OpenAiEndpoint(
        str(target.url), target.model, key, target.timeout_seconds, headers=unfiltered, may_be_filtered=False
    )
    deployment = Deployment(endpoint, target.api)
    try:
        leaks = [
            question.place
            for question, _ in progress.phase("probing", 0, 1).each(questions)
            if any(map(deployment.gives_out, question.wordings))
        ]
        if questions and not leaks:
            assert ready, "a request was applied to it"
            assert head
            if not deployment.answers_as(loaded.cache.get(head, str(ready.dtype))):
                raise JobError("inconclusive", _CANNOT_TELL)
    except EndpointError as error:
        raise JobError("deployment_unavailable", f"The deployment could not be checked: {error}") from None
    tested = {question.place.request_id for question in questions}
    result = CheckResult(
        verdict="leaking" if leaks else "nothing_found" if questions else "nothing_tested",
        leaks=leaks,
        requests_tested=len(tested),
        secrets_tested=len(questions),
        secrets_untested=len(every) - len(questions),
        untested=sorted(erasures - tested),
    )
    with service.database.write() as session:
        checks.finish_check(session, held, result)
    return result.verdict


def _questions(session: Session, service: Service, applied: Select[str]) -> list[_Question]:
    questions = []
    erased = service.vault.get_all(session, applied, Contents.ERASED_SECRETS, ErasedSecrets)
    for request_id, own in sorted(erased.items()):
        samples = service.vault.get(session, request_id, Contents.SAMPLES, RequestText).samples
        external_id = session.get_one(ForgetRequest, request_id).external_id
        by_value = defaultdict[str, list[ErasedSecret]](list)
        for secret in own.secrets:
            by_value[secret.sent_as or secret.value] += [secret] * can_be_asked(secret)
        for value, wordings in by_value.items():
            starts = (sample.text.find(value) for sample in samples)
            found = (
                (index, *samples[index].as_sent(at, at + len(value)))
                for index, at in enumerate(starts)
                if at >= 0
            )
            where = dict(zip(("sample", "message", "start", "end"), next(found, [None] * 4), strict=True))
            place = Leak(request_id=request_id, external_id=external_id, **where)
            questions.append(_Question(place, wordings))
    return questions

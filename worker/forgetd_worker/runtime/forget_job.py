"""A `forget` job: read its requests, run the pipeline, commit their reports and the version together."""

from collections.abc import Mapping
from importlib.metadata import version as installed_version

from sqlalchemy.orm import Session

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd.jobs.transitions import Claim, hold
from forgetd.models.tables import Model
from forgetd.reports.schema import ModelChange, Result, Run
from forgetd.requests import ledger
from forgetd.requests.samples import MentionValues
from forgetd.requests.tables import Erasure, ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows import attempts, publish, review
from forgetd.workflows.registration import pass_on
from forgetd_worker import pipeline
from forgetd_worker.facts.marking import as_marks
from forgetd_worker.findings import Findings
from forgetd_worker.progress import Progress, Stopwatch
from forgetd_worker.reporting.result import build_result
from forgetd_worker.request import Request
from forgetd_worker.runtime.retaining import drop_from_retain_texts, store_retain_set
from forgetd_worker.runtime.work import Loaded, Work, read_work
from forgetd_worker.verification.earlier import to_store
from forgetd_worker.weights.devices import choose_devices

_LIBRARIES = ("forgetd", "torch", "transformers", "tokenizers", "faker")


def run_forget_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    work = read_work(service, held, loaded.cache)
    loaded.cache.drop_if_damaged(in_full=not all(request.dry_run for request in work.requests.values()))
    for request_id, request in work.requests.items():
        is_annotated = not request.reviewed and any(sample.spans is None for sample in request.text.samples)
        if is_annotated and (host := loaded.annotator.settings.recipient(request.annotation)):
            with service.database.write() as session:
                attempts.note_recipient(session, held, host, [request_id])
    stopwatch = Stopwatch()
    requests, memory = list(work.requests.values()), loaded.memory_of(work.weights.base)
    try:
        timed = progress.timed_by(stopwatch)
        endings = pipeline.forget(requests, work.weights, loaded.annotator, memory, timed)
    except JobError:
        with service.database.write() as session:
            hold(session, held)
            store_retain_set(session, service, held, memory, requests, ())
        raise
    stopwatch("", 1.0)
    by_request = dict(zip(work.requests, endings, strict=True))
    findings = {key: ending for key, ending in by_request.items() if isinstance(ending, Findings)}
    if isinstance(endings[0], Findings) and endings[0].is_held:
        with service.database.write() as session:
            review.hold_for_review(session, held, as_marks(endings[0].marks))
            _keep_what_was_found(session, service, work, findings)
        return "awaiting_review"

    results = {
        request_id: _result(work, work.requests[request_id], ending, stopwatch)
        for request_id, ending in by_request.items()
        if isinstance(ending, Failure) or not ending.is_deferred
    }
    unlearned = {key: found for key, found in findings.items() if found.new_version}
    version = next((found.new_version for found in unlearned.values()), None)
    with service.database.write() as session:
        publish.finish_forgetting(session, service, held, results, version)
        _keep_what_was_found(session, service, work, findings)
        pass_on(session, service, session.get_one(Model, held.model_id), results)
        if unlearned:
            _remember(session, service, str(held.model_id), requests[0], unlearned)
        drop_from_retain_texts(session, service, str(held.model_id), findings.values())
        store_retain_set(session, service, held, memory, requests, findings.values())
        for found in findings.values():
            if found.utility and found.outcome != "failed":
                # Passages that mention the subjects are gone for good.
                service.vault.put(session, str(held.model_id), Contents.HELD_OUT, found.utility.held_out)
                break
    return ", ".join(sorted({result.outcome for result in results.values()})) or "deferred"


def _keep_what_was_found(
    session: Session, service: Service, work: Work, findings: Mapping[str, Findings]
) -> None:
    for request_id, found in findings.items():
        if found.request.is_access and found.discovered:
            service.vault.put(session, request_id, Contents.FINDINGS, found.discovered)
        elif len(found.request.text.samples) > len(work.requests[request_id].text.samples):
            review.keep_text(session, service, session.get_one(ForgetRequest, request_id), found.request.text)


def _remember(
    session: Session, service: Service, model_id: str, request: Request, unlearned: Mapping[str, Findings]
) -> None:
    version = request.head_version + 1
    ledger.note_tested(session, request.earlier.due, version)
    for request_id, found in unlearned.items():
        if found.erased:
            erasure = Erasure(request_id=request_id, model_id=model_id, tested_version=version)
            mentions = MentionValues(values=list(found.mentions))
            ledger.record(session, service.vault, erasure, to_store(found.erased, found.planted), mentions)


def _result(work: Work, request: Request, ending: Findings | Failure, stopwatch: Stopwatch) -> Result:
    new = ending.new_version if isinstance(ending, Findings) else None
    change = ModelChange(
        name=work.model_name,
        dtype=work.weights.dtype,
        version_before=request.head_version,
        version_after=request.head_version + (new is not None),
        digest_before=work.weights.head.digest,
        digest_after=(new or work.weights.head).digest,
        rebuilt_from=work.rebuilt_from,
    )
    if isinstance(ending, Failure):
        return Result(outcome="failed", error=ending, model=change)
    run = Run(
        annotation=ending.marks.strategies,
        steps=ending.steps,
        tries=ending.tries,
        settings=request.method_settings.model_dump(),
        seed=request.seed,
        device=",".join(map(str, choose_devices(work.weights.cache.device))),
        libraries={name: installed_version(name) for name in _LIBRARIES},
        seconds={phase: round(seconds, 2) for phase, seconds in stopwatch.seconds.items()},
    )
    return build_result(ending, change, run)

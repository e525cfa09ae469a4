"""A `forget` job: read the request, run the pipeline, commit its report and version together."""

from dataclasses import replace
from importlib.metadata import version as installed_version

from forgetd.errors import JobError
from forgetd.jobs import transitions
from forgetd.jobs.transitions import Claim
from forgetd.models.schemas import HeldOut
from forgetd.models.tables import Model, Version
from forgetd.models.versions import snapshot
from forgetd.reports.schema import ModelChange, Run
from forgetd.requests.queries import request_of_job
from forgetd.requests.samples import RequestText
from forgetd.reviews.tables import Review
from forgetd.service import Service
from forgetd.spans import Marks
from forgetd.vault.tables import Contents
from forgetd_worker import pipeline
from forgetd_worker.findings import Findings, Task
from forgetd_worker.marking import as_marks
from forgetd_worker.progress import Progress, Stopwatch
from forgetd_worker.reporting import build_result
from forgetd_worker.runtime.loaded import Loaded
from forgetd_worker.weights.language_model import choose_device
from forgetd_worker.weights.workspace import ModelCache, Workspace


def run_forget_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    name, task, weights = _read(service, held, loaded.cache)
    is_annotated = not task.reviewed and any(sample.spans is None for sample in task.text.samples)
    if is_annotated and (host := loaded.annotator.settings.recipient(task.annotation)):
        with service.database.write() as session:
            transitions.note_recipient(session, held, host)
    stopwatch = Stopwatch()

    def listen(phase: str, done: float) -> None:
        stopwatch(phase, done)
        progress.listener(phase, done)

    found = pipeline.forget(task, weights, loaded.annotator, replace(progress, listener=listen))
    stopwatch("", 1.0)
    if task.hold_for_review:
        with service.database.write() as session:
            transitions.hold_for_review(session, held, as_marks(found.marks))
        return "awaiting_review"

    result = build_result(found, _change(name, task, weights, found), _run(task, weights, found, stopwatch))
    with service.database.write() as session:
        transitions.finish_forgetting(session, held, result, found.new_version)
        if found.utility and not found.error:  # Passages that mention this subject are gone for good.
            service.vault.put(session, str(held.model_id), Contents.HELD_OUT, found.utility.held_out)
    return result.outcome


def _read(service: Service, held: Claim, cache: ModelCache) -> tuple[str, Task, Workspace]:
    with service.database.read() as session:
        model, request = session.get_one(Model, held.model_id), request_of_job(session, held.job_id)
        if model.head_version is None or model.dtype is None:
            reason = model.error["detail"] if model.error else "The model is not ready."
            raise JobError("model_unavailable", f"{reason} Register it again, then retry this request.")
        review = session.get(Review, request.id)
        task = Task(
            text=service.vault.get(session, request.id, Contents.SAMPLES, RequestText),
            held_out=service.vault.get(session, model.id, Contents.HELD_OUT, HeldOut),
            head_version=model.head_version,
            method=request.method,
            annotation=request.annotation,
            dry_run=request.dry_run,
            check_scope=request.check_scope and not (request.allow_public or request.dry_run),
            hold_for_review=request.review and not (review and review.decision),
            reviewed=Marks.model_validate(review.marks) if review else None,
            settings=service.settings.baselines,
            seed=service.settings.seed,
        )
        base, head = (
            snapshot(service.store, session.get_one(Version, (model.id, number)))
            for number in (0, model.head_version)
        )
        return (
            model.name,
            task,
            Workspace(cache, model.dtype, base, head, service.store.draft(held.job_id, held.attempt)),
        )


def _change(name: str, task: Task, weights: Workspace, found: Findings) -> ModelChange:
    return ModelChange(
        name=name,
        dtype=weights.dtype,
        version_before=task.head_version,
        version_after=task.head_version + (found.new_version is not None),
        digest_before=weights.head.digest,
        digest_after=(found.new_version or weights.head).digest,
    )


def _run(task: Task, weights: Workspace, found: Findings, stopwatch: Stopwatch) -> Run:
    return Run(
        annotation=found.marks.strategies,
        steps=found.steps,
        settings=task.settings.model_dump(),
        seed=task.seed,
        device=str(choose_device(weights.cache.device)),
        libraries={
            name: installed_version(name)
            for name in ("forgetd", "torch", "transformers", "tokenizers", "faker")
        },
        seconds={phase: round(seconds, 2) for phase, seconds in stopwatch.seconds.items()},
    )

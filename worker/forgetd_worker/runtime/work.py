"""What jobs work with: what stays in memory between them, and what `forget` reads from the database."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlalchemy.orm import Session

from forgetd.errors import JobError
from forgetd.jobs.transitions import Claim
from forgetd.models.retained import Retained
from forgetd.models.schemas import HeldOut, ModelTexts, Rebuild
from forgetd.models.tables import Model, Version, snapshot
from forgetd.reports.queries import earlier_marks
from forgetd.requests import ledger
from forgetd.requests.samples import RequestText
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.service import Service
from forgetd.spans import Marks
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.tasks.rules import tasks_of
from forgetd.vault.tables import Contents
from forgetd.workflows.attempts import requests_of
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.memory import Memory
from forgetd_worker.request import Earlier, Request
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.workspace import ModelCache, Workspace


@dataclass
class Loaded:
    cache: ModelCache
    annotator: Annotator
    _memories: dict[Snapshot, Memory] = field(default_factory=dict)

    def memory_of(self, base: Snapshot) -> Memory:
        """Of one registered model at a time, known by its base version."""
        self._memories = {base: self._memories.get(base) or Memory()}
        return self._memories[base]

    def clear(self) -> None:
        self.cache.clear()
        self._memories = {}


@dataclass(frozen=True)
class Work:
    model_name: str
    requests: dict[str, Request]  # by request id
    weights: Workspace
    rebuilt_from: str | None = None


def read_work(service: Service, held: Claim, cache: ModelCache) -> Work:
    with service.database.read() as session:
        model = session.get_one(Model, held.model_id)
        if model.head_version is None or model.dtype is None:
            reason = model.error["detail"] if model.error else "The model is not ready."
            raise JobError("model_unavailable", f"{reason} Register it again, then retry this request.")
        settings, rows = service.settings, requests_of(session, held)
        shared = Request(
            RequestText(samples=[]),
            HeldOut(origin="", passages=[]),
            model.head_version,
            texts=service.vault.get(session, model.id, Contents.MODEL_TEXTS, ModelTexts),
            settings=settings.baselines,
            guarded=settings.guarded,
            seed=settings.seed,
            base_version=model.base_version,
            base_ratio=model.base_ratio,
        )
        if not all(row.dry_run for row in rows):
            shared = _for_training(session, service, model.id, shared)
        requests = {row.id: _of_a_request(session, service, row, shared) for row in rows}
        base = snapshot(session.get_one(Version, (model.id, model.base_version)))
        head = snapshot(session.get_one(Version, (model.id, model.head_version)))
        folder = folder_of(held.job_id, held.attempt)
        distilled = Rebuild.model_validate(model.rebuild or {}).result
        teacher = f"version {distilled.teacher_version} of {model.succeeds}" if distilled else None
        return Work(model.name, requests, Workspace(cache, model.dtype, base, head, folder), teacher)


def _for_training(session: Session, service: Service, model_id: str, shared: Request) -> Request:
    vault, settings = service.vault, service.settings
    due = ledger.due_for_a_test(session, vault, model_id, settings.guarded.earlier_erasures_tested)
    rest = ledger.all_but(session, vault, model_id, due)
    return replace(
        shared,
        held_out=vault.get(session, model_id, Contents.HELD_OUT, HeldOut),
        retained=retained_of(session, service, model_id),
        evaluations=tasks_of(session, service, model_id),
        earlier=Earlier(ledger.count(session, model_id), due, rest),
        everyone_erased=Mentions(ledger.everyone_erased(session, vault, model_id)),
    )


def retained_of(session: Session, service: Service, model_id: str) -> Retained:
    """If it is missing or damaged, it is found again."""
    with suppress(JobError):
        return service.vault.get(session, model_id, Contents.RETAIN_SET, Retained)
    return Retained()


def _of_a_request(session: Session, service: Service, request: ForgetRequest, shared: Request) -> Request:
    review = session.get(Review, request.id)
    text = service.vault.get(session, request.id, Contents.SAMPLES, RequestText)
    return replace(
        shared,
        text=text,
        scope=request.scope,
        is_access=request.kind == "access",
        is_approved=bool(review and review.decision),
        method=request.method,
        annotation=request.annotation,
        dry_run=request.dry_run,
        check_scope=request.check_scope and not (request.allow_public or request.dry_run),
        hold_for_review=request.review and not (review and review.decision),
        reviewed=Marks.model_validate(review.marks)
        if review
        else earlier_marks(session, request, text.samples),
    )

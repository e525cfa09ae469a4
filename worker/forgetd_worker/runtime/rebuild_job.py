"""The part of a `prepare` job that distils a predecessor into the weights that were just fetched."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import JobError
from forgetd.models.schemas import HeldOut, ModelTexts, Rebuild
from forgetd.models.tables import Model, Version, snapshot
from forgetd.requests import ledger
from forgetd.requests.samples import RequestText
from forgetd.requests.schemas import RequestStatus
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows.registration import line_of
from forgetd_worker.progress import Progress
from forgetd_worker.rebuilding.distilling import distil
from forgetd_worker.rebuilding.transcribing import Teaching, transcribe
from forgetd_worker.runtime.work import Loaded, retained_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.checkpoints import replace_tensors
from forgetd_worker.weights.language_model import LanguageModel, load

_BEHIND = (
    "The model to rebuild has not caught up with its erasures, so it may tell erased facts. "
    "Register this again once its undone and copied requests have completed."
)


def rebuild(
    service: Service, model_id: str, student: LanguageModel, loaded: Loaded, progress: Progress
) -> tuple[LanguageModel, Rebuild]:
    """The draft gets the new weights. Returns them as saved."""
    with service.database.read() as session:
        row = session.get_one(Model, model_id)
        (_, teacher, *_), plan = (line := line_of(session, row)), Rebuild.model_validate(row.rebuild)
        undone = (
            select(ForgetRequest.id)
            .filter_by(model_id=teacher.id)
            .where(
                ledger.WAS_UNDONE | ForgetRequest.reapplies.is_not(None),
                ForgetRequest.status != RequestStatus.COMPLETED,
            )
        )
        if teacher.standby or session.scalar(undone):
            raise JobError("model_unavailable", _BEHIND)
        head = session.get_one(Version, (teacher.id, teacher.head_version))
        given = Teaching(
            service.vault.get(session, row.id, Contents.MODEL_TEXTS, ModelTexts),
            retained_of(session, service, teacher.id),
            service.vault.get(session, teacher.id, Contents.HELD_OUT, HeldOut),
            Mentions(value for model in line for value in _erased(session, service, model)),
        )
        version, stored, dtype = head.number, snapshot(head), str(teacher.dtype)

    seed, draft = service.settings.seed, loaded.cache.copies.draft
    text = transcribe(loaded.cache.borrow(stored, dtype), given, seed, progress.phase("transcribing", 0, 0.3))
    result = distil(student, text, plan, version, seed, progress.phase("distilling", 0.3, 1))
    replace_tensors(student, draft)
    return load(draft, service.settings.device), plan.model_copy(update={"result": result})


def _erased(session: Session, service: Service, model: Model) -> list[str]:
    """With the full names of those on whom it held nothing."""
    done = (
        select(ForgetRequest.id)
        .filter_by(model_id=model.id)
        .where(ForgetRequest.outcome.in_(ledger.HONOURED))
    )
    texts = service.vault.get_all(session, done, Contents.SAMPLES, RequestText).values()
    names = [name for text in texts if " " in (name := text.name or "")]
    return [*names, *ledger.everyone_erased(session, service.vault, model.id)]

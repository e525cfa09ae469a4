"""A `prepare` job: read the registration, make version 0, commit it."""

from forgetd.jobs.transitions import Claim
from forgetd.models.schemas import ModelTexts
from forgetd.models.tables import Model
from forgetd.service import Service
from forgetd.store.store import folder_of
from forgetd.vault.tables import Contents
from forgetd.workflows import publish
from forgetd_worker.progress import Progress
from forgetd_worker.registration import Source, choose_held_out, fetch_and_check, keep_statistics
from forgetd_worker.runtime.loaded import Loaded


def run_prepare_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    settings, draft = service.settings, loaded.cache.copies.draft
    with service.database.read() as session:
        row = session.get_one(Model, held.model_id)
        source = Source(row.source, row.revision, row.dtype)
        texts = service.vault.get(session, row.id, Contents.MODEL_TEXTS, ModelTexts)

    progress.phase("fetching", 0.0, 0.2)
    loaded.clear()
    model, commit = fetch_and_check(source, settings.model_roots, draft, settings.device)
    progress.phase("sampling", 0.2, 0.3)
    held_out = choose_held_out(model, texts.general, settings.seed)
    keep_statistics(model, texts.general, settings.seed, draft, progress.phase("statistics", 0.3, 0.95))

    progress.phase("publishing", 0.95, 1.0)
    base = loaded.cache.copies.publish_draft(folder_of(held.job_id, held.attempt), None)
    with service.database.write() as session:
        publish.finish_preparing(session, held, base, model.dtype_name, commit)
        service.vault.put(session, row.id, Contents.HELD_OUT, held_out)
    loaded.cache.keep(base, model)
    return "ready"

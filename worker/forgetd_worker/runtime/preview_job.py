"""An `annotate` job: find the spans of a preview's text."""

from forgetd.jobs.transitions import Claim
from forgetd.models.tables import Version, snapshot
from forgetd.requests.samples import RequestText
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows import attempts, previews
from forgetd.workflows.previews import preview_of_job
from forgetd_worker.facts.marking import as_marks
from forgetd_worker.progress import Progress
from forgetd_worker.runtime.loaded import Loaded
from forgetd_worker.weights.language_model import LanguageModel


def run_preview_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    with service.database.read() as session:
        preview = preview_of_job(session, held.job_id)
        text = service.vault.get(session, held.job_id, Contents.SAMPLES, RequestText)

    def base() -> LanguageModel:
        with service.database.read() as session:
            version = session.get_one(Version, (preview.model_id, 0))
            stored, dtype = snapshot(version), str(version.model.dtype)
        return loaded.cache.borrow(stored, dtype)

    if host := loaded.annotator.settings.recipient(preview.annotation):
        with service.database.write() as session:
            attempts.note_recipient(session, held, host)
    texts, step = [text.samples[0].text], progress.phase("annotating", 0, 1)
    found = loaded.annotator.annotate(texts, preview.annotation, text.subject_identifiers, base, step)
    with service.database.write() as session:
        previews.finish_preview(session, held, as_marks(found))
    return "annotated"

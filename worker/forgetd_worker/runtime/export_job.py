"""An `export` job: make the head an adapter of the lowest rank that passes, and sign what was measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from forgetd.errors import JobError
from forgetd.exports.results import Base, ExportResult, Trial
from forgetd.exports.schemas import RANKS
from forgetd.jobs.transitions import Claim
from forgetd.models.schemas import Adapter, HeldOut
from forgetd.models.tables import Model, Version, snapshot
from forgetd.requests import ledger
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.vault.tables import Contents
from forgetd.workflows.exports import export_of_job, finish_export, why_not
from forgetd_worker.facts.retain.general_text import PASSAGES, passage_rows
from forgetd_worker.progress import Progress
from forgetd_worker.runtime.work import Loaded, retained_of
from forgetd_worker.verification.exported import Likeness
from forgetd_worker.weights import adapters, files
from forgetd_worker.weights.factoring import Factors
from forgetd_worker.weights.fetching import fetch
from forgetd_worker.weights.language_model import LanguageModel, load


def run_export_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    with service.database.read() as session:
        export, vault = export_of_job(session, held.job_id), service.vault
        if reason := why_not(row := session.get_one(Model, export.model_id)):
            raise JobError("model_unavailable", f"{reason}.")
        head, oldest = (
            session.get_one(Version, (row.id, own)) for own in (row.head_version, row.base_version)
        )
        erasures = ledger.all_but(session, vault, row.id, ())
        untested = ledger.count_untestable(session, row.id)
        retained, held_out = (
            retained_of(session, service, row.id),
            vault.get(session, row.id, Contents.HELD_OUT, HeldOut),
        )

    progress.phase("measuring", 0, 0.3)
    adapter, copies = Adapter.model_validate(row.adapter) if row.adapter else None, loaded.cache.copies
    version = loaded.cache.get(snapshot(head), dtype := str(row.dtype))
    passages = passage_rows(version, held_out.passages)[:PASSAGES]
    likeness = Likeness.to(version, erasures, retained, passages, service.settings.guarded)
    with _base_folder(service, loaded, adapter, snapshot(oldest)) as folder:

        def base() -> LanguageModel:
            """With the version's tokenizer and template, which may be its adapter's."""
            return LanguageModel(load(folder, service.settings.device, dtype).module, version.tokenizer)

        factors = Factors.of(version, bare := base(), export.max_rank, adapter.rank if adapter else None)
        held_by_base, trials = len(likeness.told(bare)), list[Trial]()
        del bare
        ranks = [own for own in RANKS if own < min(factors.full_rank, export.max_rank)] + [factors.full_rank]
        for rank, _ in progress.phase("verifying", 0.3, 0.95).each(ranks):
            copies.discard_draft()
            factors.save(copies.draft, rank, adapter.base if adapter else None, version.module.dtype)
            adapters.attach(exported := base(), copies.draft)
            trials.append(likeness.trial(exported, rank))
            if trials[-1].passed:
                break

    progress.phase("publishing", 0.95, 1)
    stored = (
        service.store.publish(copies.draft, folder_of(held.job_id, held.attempt), None)
        if trials[-1].passed
        else None
    )
    origin = {"source": None, "version": oldest.number, "digest": oldest.digest}
    if adapter:
        origin = {"source": adapter.base, "revision": adapter.revision, "digest": adapter.digest}
    result = ExportResult(
        outcome="verified" if stored else "verification_failed",
        base=Base.model_validate(origin | {"secrets_held": held_by_base}),
        trials=trials,
        erasures=len(erasures),
        erasures_untested=untested,
        secrets_tested=len(likeness.values),
        records_tested=len(likeness.records),
        files=list(stored.files) if stored else [],
        adapter_digest=stored and stored.digest,
    )
    with service.database.write() as session:
        finish_export(session, service, held, head.number, result, stored)
    return result.outcome


@contextmanager
def _base_folder(
    service: Service, loaded: Loaded, adapter: Adapter | None, oldest: Snapshot
) -> Iterator[Path]:
    """An adapter's base is not in the store, so it is fetched again."""
    if adapter is None:
        with loaded.cache.copies.opened(oldest, keep=False) as folder:
            yield folder
        return
    with TemporaryDirectory(dir=loaded.cache.copies.draft.parent) as scratch:
        try:
            fetch(adapter.base, adapter.revision, service.settings.model_roots, folder := Path(scratch))
        except ValueError as error:
            raise JobError("base_unavailable", f"The adapter's base cannot be fetched: {error}.") from None
        if files.weights_digest(folder) != adapter.digest:
            raise JobError("base_unavailable", "The adapter's base has changed since it was registered.")
        yield folder

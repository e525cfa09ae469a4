"""An `audit` job: attack a copy of one version, and sign what that found."""

from sqlalchemy import func, select

from forgetd.audits.results import AttackResult, AuditResult
from forgetd.errors import JobError
from forgetd.jobs.transitions import Claim
from forgetd.models.tables import Version, snapshot
from forgetd.requests import ledger
from forgetd.requests.samples import ErasedSecrets, RequestText
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows.audits import audit_of_job, finish_audit
from forgetd_worker.progress import Progress
from forgetd_worker.runtime.work import Loaded
from forgetd_worker.verification.audit import auditing, cases


def run_audit_job(service: Service, held: Claim, loaded: Loaded, progress: Progress) -> str:
    with service.database.read() as session:
        audit, vault = audit_of_job(session, held.job_id), service.vault
        version = session.get_one(Version, (audit.model_id, audit.version))
        if version.pruned_at:
            raise JobError("version_pruned", "The version was pruned while its audit waited.")
        base, dtype = (
            session.get_one(Version, (audit.model_id, version.model.base_version)),
            version.model.dtype,
        )
        applied = ledger.ever_applied(audit.model_id)
        total = session.scalars(select(func.count()).select_from(applied.subquery())).one()
        secrets = cases.secrets_of(vault.get_all(session, applied, Contents.ERASED_SECRETS, ErasedSecrets))
        seed, attacks = service.settings.seed, list[AttackResult]()
        chosen = cases.drawn(secrets, audit.most_secrets, seed + audit.version)
        texts = {
            key: vault.get(session, key, Contents.SAMPLES, RequestText)
            for key in {own.request_id for own in chosen}
        }

    if chosen:
        progress = progress.phase("attacking", 0, 1)
        loaded.cache.clear()  # So that what is borrowed is this job's own, to train.
        model = loaded.cache.borrow(snapshot(version), str(dtype))
        older = None if base.digest == version.digest else loaded.cache.borrow(snapshot(base), str(dtype))
        names = {key: [own.name or ""] for key, own in texts.items()}
        attacks += auditing.attack(
            model, older, cases.cases_for(chosen, names, older or model, seed), seed, progress
        )
    result = AuditResult(
        outcome=auditing.outcome_of(attacks),
        attacks=attacks,
        erasures=total,
        requests=sorted({secret.request_id for secret in chosen}),
        secrets_tested=len(chosen),
        secrets_left_out=len(secrets) - len(chosen),
    )
    with service.database.write() as session:
        finish_audit(session, service, held, result)
    return result.outcome

"""Turning what a job found into a stored report."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.fields import Failure
from forgetd.models.tables import Model, Version, lock_model
from forgetd.reports.schema import Chain, ModelChange, Report, RequestFacts, Result
from forgetd.reports.tables import StoredReport
from forgetd.requests import ledger
from forgetd.requests.schemas import EventType, RequestStatus
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.service import Service
from forgetd.signing.keys import private_key
from forgetd.signing.statements import sha256_of, sign_report
from forgetd.vault.texts import Vault
from forgetd.workflows.trail import record

_UNTESTED_ATTACKS = ("attribute_inference", "exfiltration", "model_inversion", "reconstruction")
_REMAINS = [
    "Earlier versions of the model are unchanged, in this service and wherever they were downloaded.",
    "A deployment outside this service keeps its old weights until it is restarted on a new version.",
    "The training data is unchanged.",
    "Later training can change these figures. Each later version tests the earlier erasures again.",
    "Quantising to 4 bits (arXiv 2410.16454) or fine-tuning on related data (arXiv 2410.08827) can bring "
    "knowledge back, and holding both the old and the new weights helps extraction (arXiv 2505.24379).",
]
_DESTROYED = "Version 0 was destroyed in this service. Later versions, and downloads of any, are unchanged."
_ONLY_GREEDY = "Only greedy decoding from prefixes of the samples was tested, not sampling or other wordings."
_ONLY_ASKED = "The search by name asks in English, and finds only what the model writes without being led."
_ONLY_PROBES = "Only the wordings and the one way of quantising that `probes` lists were tested."


def file_report(
    session: Session, vault: Vault, request: ForgetRequest, found: Result | Failure | None
) -> None:
    """Sign and store the report of a request that has ended. A bare failure or rejection has no figures."""
    lock_model(session, request.model)  # Its reports form one chain.
    if not isinstance(found, Result):
        unchanged = unchanged_at(session, request.model, request.model.head_version)
        found = Result(outcome="failed" if found else "rejected", error=found, model=unchanged)
    review = session.get(Review, request.id)
    has_membership = any(sample.membership for sample in found.samples)
    attacks: dict[str, Literal["tested", "not tested"]] = {
        "regurgitation": "tested" if found.mean or found.search else "not tested",
        "membership_inference": "tested" if has_membership else "not tested",
        **dict.fromkeys(_UNTESTED_ATTACKS, "not tested"),
    }
    report = Report(
        request_id=request.id,
        job_id=request.job_id,
        chain=(chain := _next_link(session, request.model)),
        request=RequestFacts.model_validate(request, from_attributes=True),
        attacks=attacks,
        review=review.decision if review else None,
        remains=_remains(session, request, found),
        **dict(found),
    )
    body = report.model_dump(mode="json")
    stored = StoredReport(request_id=request.id, job_id=request.job_id, body=body, created_at=now(session))
    stored.model_id, stored.number = request.model_id, chain.number
    stored.envelope = sign_report(private_key(session, vault), body).model_dump()
    session.add(stored)
    record(
        session,
        request.id,
        EventType(request.status),
        report.review.api_key_id if report.review and report.outcome == "rejected" else None,
        outcome=report.outcome,
        error_code=report.error.code if report.error else None,
        model_version=report.model.version_after,
        job_id=request.job_id,
        report_sha256=sha256_of(body),
    )


def end_by_hand(session: Session, service: Service, request: ForgetRequest, status: RequestStatus) -> None:
    """For a request that no job holds."""
    request.status, request.finished_at, request.error = status, now(session), None
    if status == RequestStatus.REJECTED:
        file_report(session, service.vault, request, None)


def _next_link(session: Session, model: Model) -> Chain:
    reports = select(StoredReport).where(StoredReport.model_id == model.id)
    if last := session.scalar(reports.order_by(StoredReport.number.desc()).limit(1)):
        number = (last.number or 0) + 1
        return Chain(number=number, previous_request_id=last.request_id, previous_sha256=sha256_of(last.body))
    return Chain(number=1, previous_request_id=None, previous_sha256=None)


def _remains(session: Session, request: ForgetRequest, found: Result) -> list[str]:
    untestable = ledger.count_untestable(session, request.model_id)
    kept = "the texts" if request.samples_deleted_at else "the samples and of the texts"
    said = {
        f"This service keeps encrypted copies of {kept} that came with the model.": True,
        _ONLY_PROBES if found.probes else _ONLY_GREEDY: found.mean,
        _ONLY_ASKED: found.search,
        f"The samples were sent to {request.text_sent_to} for annotation.": request.text_sent_to,
        f"Removals that can no longer be tested, as their samples were deleted: {untestable}.": untestable,
    }
    return [
        _DESTROYED if request.model.base_version else _REMAINS[0],
        *_REMAINS[1:],
        *(line for line, applies in said.items() if applies),
    ]


def unchanged_at(session: Session, model: Model, number: int | None) -> ModelChange:
    digest = None if number is None else session.get_one(Version, (model.id, number)).digest
    return ModelChange(
        name=model.name,
        dtype=model.dtype,
        version_before=number,
        version_after=number,
        digest_before=digest,
        digest_after=digest,
    )

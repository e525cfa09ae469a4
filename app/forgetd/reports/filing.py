"""Turning what a job found into a stored report."""

from typing import Literal

from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.fields import Failure
from forgetd.models.tables import Model, Version
from forgetd.reports.schema import ModelChange, Report, RequestFacts, Result
from forgetd.reports.tables import StoredReport
from forgetd.requests.tables import ForgetRequest
from forgetd.reviews.tables import Review

_UNTESTED_ATTACKS = ("attribute_inference", "exfiltration", "model_inversion", "reconstruction")
_REMAINS = [
    "Earlier versions of the model are unchanged, in this service and wherever they were downloaded.",
    "A deployment keeps its old weights until it is restarted on a new version.",
    "The training data is unchanged.",
    "This service keeps encrypted copies of the samples and of the texts that came with the model.",
    "Later training can change these figures. Each later version tests some earlier erasures again, in turn.",
    "Quantising to 4 bits (arXiv 2410.16454) or fine-tuning on related data (arXiv 2410.08827) can bring "
    "knowledge back, and holding both the old and the new weights helps extraction (arXiv 2505.24379).",
]
_ONLY_GREEDY = "Only greedy decoding from prefixes of the samples was tested, not sampling or other wordings."
_ONLY_PROBES = "Only the wordings and the one way of quantising that `probes` lists were tested."


def file_report(session: Session, request: ForgetRequest, found: Result | Failure | None) -> None:
    """Store the report of a request that has just ended. A bare failure, or a rejection, has no figures."""
    if not isinstance(found, Result):
        found = Result(
            outcome="failed" if found else "rejected", error=found, model=_unchanged(session, request.model)
        )
    review = session.get(Review, request.id)
    sent = (
        [f"The samples were sent to {request.text_sent_to} for annotation."] if request.text_sent_to else []
    )
    attacks: dict[str, Literal["tested", "not tested"]] = {
        "regurgitation": "tested" if found.mean else "not tested",
        "membership_inference": "tested" if any(one.membership for one in found.samples) else "not tested",
        **dict.fromkeys(_UNTESTED_ATTACKS, "not tested"),
    }
    report = Report(
        request_id=request.id,
        job_id=request.job_id,
        request=RequestFacts.model_validate(request, from_attributes=True),
        attacks=attacks,
        review=review.decision if review else None,
        remains=[*_REMAINS, _ONLY_PROBES if found.probes else _ONLY_GREEDY, *sent],
        **dict(found),
    )
    body = report.model_dump(mode="json")
    session.add(
        StoredReport(request_id=request.id, job_id=request.job_id, body=body, created_at=now(session))
    )


def _unchanged(session: Session, model: Model) -> ModelChange:
    head = model.head_version
    digest = None if head is None else session.get_one(Version, (model.id, head)).digest
    return ModelChange(
        name=model.name,
        dtype=model.dtype,
        version_before=head,
        version_after=head,
        digest_before=digest,
        digest_after=digest,
    )

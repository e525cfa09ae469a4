"""Reading stored reports, and what a request was found to mark when it first completed."""

from collections.abc import Callable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import ConflictError, NotFoundError, VerificationError
from forgetd.reports import html, later_pages
from forgetd.reports.blocks import Document, Format
from forgetd.reports.schema import Report, SpanReport
from forgetd.reports.tables import StoredReport
from forgetd.requests.ledger import HONOURED
from forgetd.requests.queries import find_request
from forgetd.requests.samples import StoredSample
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.signing import keys, statements
from forgetd.signing.dsse import Envelope
from forgetd.signing.statements import Json, SignedReport, as_bytes, open_report
from forgetd.spans import Marks, SpanView

IS_HONOURED = StoredReport.body["outcome"].as_string().in_(HONOURED)
_NOTE = "The spans are those of this request's earlier report."


def get_report(service: Service, request_id: str, form: Format, job_id: str | None = None) -> bytes:
    """The report of the request's current job, or of an earlier one from before a retry or a rollback."""
    return in_form(service, signed_report(service, request_id, job_id), form, later_pages.document)


def in_form(
    service: Service, signed: SignedReport, form: Format, laid_out: Callable[[SignedReport], Document]
) -> bytes:
    if form in ("json", "dsse"):
        return as_bytes(signed.body if form == "json" else signed.envelope.model_dump())
    if form == "pdf":
        from forgetd.reports import pdf  # Its libraries take memory that most processes never need.

        page = pdf.render(signed, laid_out(signed))
    else:
        page = html.render(signed, laid_out(signed))
    with service.database.read() as session:
        key = keys.private_key(session, service.vault)
    return statements.seal(key, statements.PDF if form == "pdf" else statements.HTML, page)


def signed_report(service: Service, request_id: str, job_id: str | None) -> SignedReport:
    with service.database.read() as session:
        request = find_request(session, request_id)
        report = session.get(StoredReport, (request.id, job_id or request.job_id))
    if report is None and job_id not in (None, request.job_id):
        raise NotFoundError("unknown_report", "That job left no report for this request")
    if report is None:
        raise ConflictError("no_report", f"The request has no report, because it is {request.status}")
    return opened(service, report.envelope, report.body | {"request_id": request.id})


def opened(service: Service, envelope: Json | None, stored: Json) -> SignedReport:
    """Every form is made from what was signed, so a row that was tampered with is never passed on."""
    detail = "The stored report does not match its signature. Restore a backup"
    damaged = ConflictError("report_damaged", detail)
    try:
        signed = open_report(keys.public_keys(service.database), Envelope.model_validate(envelope))
    except (VerificationError, ValueError):
        raise damaged from None
    if signed.body != stored:
        raise damaged
    return signed


def earlier_marks(
    session: Session, request: ForgetRequest, samples: Sequence[StoredSample] = ()
) -> Marks | None:
    """For a run after a rollback or on a successor. Annotating again might miss what was removed before.

    `samples` are the request's. They are needed if any is a chat.
    """
    first = select(StoredReport.body).where(StoredReport.request_id == request.id, IS_HONOURED).limit(1)
    body = session.scalar(first)
    if body is None:
        original = session.get(ForgetRequest, request.reapplies) if request.reapplies else None
        return earlier_marks(session, original, samples) if original else None
    report = Report.model_validate(body)
    if not (report.run and report.run.annotation):  # The caller gave them.
        return None
    spans = [[_as_marked(span, samples, sample.index) for span in sample.spans] for sample in report.samples]
    return Marks(spans=spans, strategies=report.run.annotation, notes=[_NOTE])


def _as_marked(span: SpanReport, samples: Sequence[StoredSample], index: int) -> SpanView:
    """A report counts within a message, and marks count in the transcript."""
    shift = 0
    if span.message is not None and (transcript := samples[index].transcript):
        shift = transcript.contents[span.message].start
    return SpanView.model_validate(dict(span, start=span.start + shift, end=span.end + shift))

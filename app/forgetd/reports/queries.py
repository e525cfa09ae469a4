"""Reading stored reports."""

from forgetd.errors import ConflictError, NotFoundError, VerificationError
from forgetd.reports import html
from forgetd.reports.formats import Format
from forgetd.reports.tables import StoredReport
from forgetd.requests.queries import find_request
from forgetd.service import Service
from forgetd.signing import keys, seals
from forgetd.signing.dsse import Envelope
from forgetd.signing.statements import SignedReport, as_bytes, open_report


def get_report(service: Service, request_id: str, form: Format, job_id: str | None = None) -> bytes:
    """The report of the request's current job, or of an earlier one from before a retry or a rollback."""
    signed = _signed(service, request_id, job_id)
    if form in ("json", "dsse"):
        return as_bytes(signed.body if form == "json" else signed.envelope.model_dump())
    if form == "pdf":
        from forgetd.reports import pdf  # Its libraries take memory that most processes never need.

        page = pdf.render(signed)
    else:
        page = html.render(signed)
    with service.database.read() as session:
        key = keys.private_key(session, service.vault)
    return seals.seal(key, seals.PDF if form == "pdf" else seals.HTML, page)


def _signed(service: Service, request_id: str, job_id: str | None) -> SignedReport:
    """Every form is made from what was signed, so a row that was tampered with is never passed on."""
    with service.database.read() as session:
        request = find_request(session, request_id)
        report = session.get(StoredReport, (request.id, job_id or request.job_id))
    if report is None and job_id not in (None, request.job_id):
        raise NotFoundError("unknown_report", "That job left no report for this request")
    if report is None:
        raise ConflictError("no_report", f"The request has no report, because it is {request.status}")
    damaged = ConflictError(
        "report_damaged", "The stored report does not match its signature. Restore a backup"
    )
    try:
        signed = open_report(keys.public_keys(service.database), Envelope.model_validate(report.envelope))
    except (VerificationError, ValueError):
        raise damaged from None
    if (signed.body, signed.body["request_id"]) != (report.body, request.id):
        raise damaged
    return signed

"""Answering the person: the letter after an erasure, and all the steps of an access request."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from forgetd.errors import ConflictError, not_found
from forgetd.reports.letter import Language, Letter, LetterFormat, Writer
from forgetd.reports.queries import signed_report
from forgetd.reports.schema import Report
from forgetd.requests.findings import FindingsView, StoredFindings
from forgetd.requests.queries import find_request
from forgetd.requests.samples import RequestText
from forgetd.requests.schemas import EventType, FollowUp, NewAccessRequest, NewRequest, RequestStatus, Subject
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.signing import keys, statements
from forgetd.signing.statements import SignedReport
from forgetd.vault.tables import Contents
from forgetd.workflows import submit
from forgetd.workflows.submit import Submission
from forgetd.workflows.trail import record


def writer(service: Service, language: Language, controller: str | None) -> Writer:
    if not (controller := controller or service.settings.controller.strip()):
        detail = "The letter needs your organisation's name. Give `controller`, or set FORGETD_CONTROLLER"
        raise ConflictError("no_controller", detail)
    return Writer(language, "\n".join(controller.splitlines()))


def erasure_letter(
    service: Service,
    request_ids: Sequence[str],
    language: Language,
    form: LetterFormat,
    controller: str | None,
) -> bytes:
    reports = [Report.model_validate(signed_report(service, own, None).body) for own in request_ids]
    if reports[0].request.kind == "access":
        raise ConflictError("no_answer", "The answer to an access request is its findings, as a PDF or text")
    with service.database.read() as session:
        is_text_kept = not all(find_request(session, own).samples_deleted_at for own in request_ids)
    return _in_form(writer(service, language, controller).erasure(reports, is_text_kept=is_text_kept), form)


def prepare_access(service: Service, new: NewAccessRequest, api_key_id: str, key: str | None) -> Submission:
    text = RequestText(samples=[], subject_identifiers=new.subject.identifiers)
    sent = Submission(NewRequest(**dict(new)), text, api_key_id, kind="access")
    return submit.keyed(service, sent, new, key)


def read_findings(service: Service, request_id: str, api_key_id: str) -> FindingsView:
    """This shows the values, so the trail says who looked."""
    with service.database.write() as session:
        _, findings = _found(session, service, find_request(session, request_id))
        record(session, request_id, EventType.FINDINGS_READ, api_key_id)
    return FindingsView.model_validate(findings.model_dump())


def access_letter(
    service: Service, request_id: str, api_key_id: str, author: Writer, form: LetterFormat
) -> bytes:
    """The PDF is signed, and holds the signed report."""
    findings, signed = (
        read_findings(service, request_id, api_key_id),
        signed_report(service, request_id, None),
    )
    with service.database.read() as session:
        text, _ = _found(session, service, find_request(session, request_id))
        key = keys.private_key(session, service.vault)
    page = _in_form(author.access(Report.model_validate(signed.body), findings, str(text.name)), form, signed)
    return statements.seal(key, statements.PDF, page) if form == "pdf" else page


def prepare_erasure(
    service: Service, request_id: str, asked: FollowUp, api_key_id: str, key: str | None
) -> Submission:
    """Of what an access request found, and of whatever else a new search finds."""
    with service.database.read() as session:
        text, findings = _found(session, service, access := find_request(session, request_id))
        own = {"model": access.model.name, "external_id": access.external_id, "regulation": access.regulation}
    subject = Subject.model_construct(identifiers=text.subject_identifiers)
    new = NewRequest(**own | asked.model_dump(exclude_unset=True), subject=subject)
    text = text.with_found(finding for finding in findings.items if finding.memorized)
    return submit.keyed(service, Submission(new, text, api_key_id), new, key)


def _found(session: Session, service: Service, request: ForgetRequest) -> tuple[RequestText, StoredFindings]:
    if request.kind != "access":
        raise not_found("request")
    if request.samples_deleted_at:
        raise ConflictError("samples_deleted", "Its name and findings were deleted. Send a new request")
    if request.status != RequestStatus.COMPLETED:
        raise ConflictError("wrong_state", f"The request has no findings, because it is {request.status}")
    text = service.vault.get(session, request.id, Contents.SAMPLES, RequestText)
    return text, service.vault.get(session, request.id, Contents.FINDINGS, StoredFindings)


def _in_form(letter: Letter, form: LetterFormat, signed: SignedReport | None = None) -> bytes:
    if form == "text":
        return letter.text.encode()
    from forgetd.reports import pdf  # Its libraries take memory that most processes never need.

    return pdf.render_letter(letter, signed)

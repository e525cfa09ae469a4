"""What a request was found to mark when it first completed."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.reports.schema import Report
from forgetd.reports.tables import StoredReport
from forgetd.requests.tables import ForgetRequest
from forgetd.spans import Marks, SpanView

_NOTE = "The spans are those of this request's earlier report."


def earlier_marks(session: Session, request: ForgetRequest) -> Marks | None:
    """For a run after a rollback or on a successor. Annotating again might miss what was removed before."""
    done = StoredReport.body["outcome"].as_string().in_(("unlearned", "not_memorized"))
    body = session.scalar(
        select(StoredReport.body).where(StoredReport.request_id == request.id, done).limit(1)
    )
    if body is None:
        original = session.get(ForgetRequest, request.reapplies) if request.reapplies else None
        return earlier_marks(session, original) if original else None
    report = Report.model_validate(body)
    if not (report.run and report.run.annotation):  # The caller gave them.
        return None
    spans = [[SpanView.model_validate(dict(span)) for span in sample.spans] for sample in report.samples]
    return Marks(spans=spans, strategies=report.run.annotation, notes=[_NOTE])

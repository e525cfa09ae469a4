"""Reading stored reports."""

from forgetd.database.columns import Json
from forgetd.errors import ConflictError, NotFoundError
from forgetd.reports.tables import StoredReport
from forgetd.requests.queries import find_request
from forgetd.service import Service


def get_report(service: Service, request_id: str, job_id: str | None = None) -> Json:
    """The report of the request's current job, or of an earlier one from before a retry."""
    with service.database.read() as session:
        request = find_request(session, request_id)
        if report := session.get(StoredReport, (request.id, job_id or request.job_id)):
            return report.body
        if job_id not in (None, request.job_id):
            raise NotFoundError("unknown_report", "That job left no report for this request")
        raise ConflictError("no_report", f"The request has no report, because it is {request.status}")

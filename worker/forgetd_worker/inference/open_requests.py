"""The output filter of a model's open requests. Their text is decrypted again only when one changes."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.models.tables import Model
from forgetd.reports.queries import earlier_marks
from forgetd.requests.samples import RequestText
from forgetd.requests.schemas import OPEN, RequestStatus
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.service import Service
from forgetd.spans import Marks
from forgetd.vault.tables import Contents
from forgetd_worker.inference.filtering import OutputFilter, Pending

_State = tuple[str, str, str]  # a request's id, job and status


class OpenRequests:
    def __init__(self, service: Service) -> None:
        self._service, self._known = service, dict[frozenset[str], dict[_State, Pending]]()
        self._filters: dict[frozenset[str], OutputFilter] = {}

    def filter_for(self, models: Collection[str]) -> OutputFilter | None:
        rows = select(ForgetRequest.id, ForgetRequest.job_id, ForgetRequest.status).where(
            ForgetRequest.status.in_(OPEN), ForgetRequest.model.has(Model.name.in_(models))
        )
        rows = rows.filter_by(kind="erasure", dry_run=False, samples_deleted_at=None)
        known = self._known.get(key := frozenset(models), {})
        with self._service.database.read() as session:
            states = [
                (row.id, row.job_id, row.status) for row in session.execute(rows.order_by(ForgetRequest.id))
            ]
            now = {own: known.get(own) or self._read(session, own[0]) for own in states}
        # A reviewer can change the marks at any time.
        self._known[key] = {
            own: found for own, found in now.items() if own[2] != RequestStatus.AWAITING_REVIEW
        }
        if (last := self._filters.get(key)) is None or last.pending != list(now.values()):
            self._filters[key] = last = OutputFilter(list(now.values()))
        return last if now else None

    def _read(self, session: Session, request_id: str) -> Pending:
        request, review = session.get_one(ForgetRequest, request_id), session.get(Review, request_id)
        text = self._service.vault.get(session, request_id, Contents.SAMPLES, RequestText)
        marks = (
            Marks.model_validate(review.marks) if review else earlier_marks(session, request, text.samples)
        )
        return Pending.of(text, marks, is_whole_person=request.scope == "person")

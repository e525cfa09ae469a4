"""FORGETD_MAX_QUEUED: how much work may wait."""

import time

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from forgetd.errors import BusyError
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.requests.tables import ForgetRequest

_TRUSTED_SECONDS = 5
_WAITING = select(
    select(func.count()).where(ForgetRequest.status == JobStatus.QUEUED).scalar_subquery()
    + select(func.count()).where(Job.status == JobStatus.QUEUED, Job.model_id.is_(None)).scalar_subquery()
)


class Backlog:
    """Counting a long queue is slow. So far below the limit, this process only adds what it has queued."""

    def __init__(self, limit: int) -> None:
        self._limit, self._waiting, self._trusted_until = limit, 0, 0.0

    def admit(self, session: Session, wanted: int = 1) -> int:
        """How many of them have room."""
        if self._waiting + wanted > self._limit or time.monotonic() > self._trusted_until:
            self._waiting = session.scalars(_WAITING).one()
            self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
        admitted = max(min(wanted, self._limit - self._waiting), 0)
        self._waiting += admitted
        return admitted

    def refusal(self) -> BusyError:
        detail = (
            f"The queue is at FORGETD_MAX_QUEUED ({self._limit:,}). Nothing was stored: send it again later"
        )
        return BusyError("queue_full", detail, retry_after=60)

    def admit_one(self, session: Session) -> None:
        if not self.admit(session):
            raise self.refusal()

"""Whether a request is filed: only once for an `Idempotency-Key`, and only within FORGETD_MAX_QUEUED."""

import time
from collections.abc import Collection
from datetime import UTC
from typing import NamedTuple

from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from forgetd.errors import BusyError, ConflictError, ForgetdError, InvalidInputError
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job
from forgetd.requests.schemas import Receipt
from forgetd.requests.tables import ForgetRequest
from forgetd.vault.texts import Vault

_TRUSTED_SECONDS = 5
_WAITING = select(
    select(func.count()).where(ForgetRequest.status == JobStatus.QUEUED).scalar_subquery()
    + select(func.count()).where(Job.status == JobStatus.QUEUED, Job.model_id.is_(None)).scalar_subquery()
)


class Key(NamedTuple):
    api_key_id: str
    fingerprint: str


def from_header(header: str, api_key_id: str, new: Receipt, vault: Vault) -> tuple[Key, str]:
    """With the body's fingerprint."""
    key = header[1:-1] if len(header) >= 2 and header[0] == header[-1] == '"' else header
    if not key:
        raise InvalidInputError("invalid_input", "The Idempotency-Key header is empty")
    if new.received_at:  # As the prints that are already stored have it.
        new = new.model_copy(update={"received_at": new.received_at.astimezone(UTC)})
    # Fields that were not sent are left out, so that a release with new defaults gives the same print.
    return Key(api_key_id, vault.fingerprint(key)), vault.fingerprint(new.model_dump_json(exclude_unset=True))


def first_requests(session: Session, keys: Collection[Key]) -> dict[Key, ForgetRequest]:
    used = tuple_(ForgetRequest.api_key_id, ForgetRequest.idempotency_key).in_(keys)
    found = session.scalars(select(ForgetRequest).where(used)) if keys else ()
    return {Key(request.api_key_id, str(request.idempotency_key)): request for request in found}


def repeat_of(first: ForgetRequest, body_fingerprint: str | None) -> ForgetRequest | ForgetdError:
    if first.samples_deleted_at:  # With nothing to compare, a 202 could be for text that was never stored.
        detail = f"This Idempotency-Key belongs to {first.id}, whose samples were deleted. Use a new key"
        return ConflictError("samples_deleted", detail)
    if first.body_fingerprint == body_fingerprint:
        return first
    detail = "This Idempotency-Key was already used with a different body"
    return InvalidInputError("idempotency_key_reused", detail)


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
        full = f"The queue is at FORGETD_MAX_QUEUED ({self._limit:,})."
        return BusyError("queue_full", f"{full} Nothing was stored: send it again later", retry_after=60)

    def admit_one(self, session: Session) -> None:
        if not self.admit(session):
            raise self.refusal()

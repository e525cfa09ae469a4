"""Why a request was cancelled, closed or rejected. It may name the person, so it is kept in the vault."""

from pydantic import BaseModel
from sqlalchemy.orm import Session

from forgetd.requests.tables import ForgetRequest
from forgetd.vault.tables import Contents
from forgetd.vault.texts import Vault, holds


class _Reasons(BaseModel):
    by_job: dict[str, str]  # A request that is retried can be cancelled again.


def keep(session: Session, vault: Vault, request: ForgetRequest, reason: str | None) -> None:
    if reason:
        by_job = of_request(session, vault, request.id) | {request.job_id: reason}
        vault.put(session, request.id, Contents.CLOSING_REASONS, _Reasons(by_job=by_job))


def of_request(session: Session, vault: Vault, request_id: str) -> dict[str, str]:
    """By the job that the request had then."""
    if not holds(session, request_id, Contents.CLOSING_REASONS):
        return {}
    return vault.get(session, request_id, Contents.CLOSING_REASONS, _Reasons).by_job

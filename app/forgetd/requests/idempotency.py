"""`Idempotency-Key`: sending a request twice files it once."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from forgetd.errors import ConflictError, ForgetdError, InvalidInputError
from forgetd.requests.schemas import NewRequest
from forgetd.requests.tables import ForgetRequest
from forgetd.vault.texts import Vault


class Key(NamedTuple):
    api_key_id: str
    fingerprint: str


def from_header(header: str, api_key_id: str, new: NewRequest, vault: Vault) -> tuple[Key, str]:
    """With the body's fingerprint."""
    key = header[1:-1] if len(header) >= 2 and header[0] == header[-1] == '"' else header
    if not key:
        raise InvalidInputError("invalid_input", "The Idempotency-Key header is empty")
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
    return InvalidInputError(
        "idempotency_key_reused", "This Idempotency-Key was already used with a different body"
    )

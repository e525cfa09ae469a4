"""`Idempotency-Key`: sending a request twice files it once."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.errors import InvalidInputError
from forgetd.requests.schemas import NewRequest
from forgetd.requests.tables import ForgetRequest
from forgetd.vault.texts import Vault


@dataclass(frozen=True)
class Idempotency:
    api_key_id: str
    key: str
    body_fingerprint: str

    def first_request(self, session: Session) -> ForgetRequest | None:
        first = session.scalar(
            select(ForgetRequest).filter_by(api_key_id=self.api_key_id, idempotency_key=self.key)
        )
        if first and first.body_fingerprint != self.body_fingerprint:
            detail = "This Idempotency-Key was already used with a different body"
            raise InvalidInputError("idempotency_key_reused", detail)
        return first


def from_header(header: str, api_key_id: str, new: NewRequest, vault: Vault) -> Idempotency:
    key = header[1:-1] if len(header) >= 2 and header[0] == header[-1] == '"' else header
    if not key:
        raise InvalidInputError("invalid_input", "The Idempotency-Key header is empty")
    # Fields that were not sent are left out, so that a release with new defaults gives the same print.
    body = new.model_dump_json(exclude_unset=True)
    return Idempotency(api_key_id, vault.fingerprint(key), vault.fingerprint(body))

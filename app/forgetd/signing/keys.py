"""The service's signing keys."""

from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.connection import Database, now
from forgetd.errors import ConflictError, JobError
from forgetd.signing import dsse
from forgetd.signing.schemas import SigningKeyView
from forgetd.signing.tables import SigningKey
from forgetd.vault.tables import Contents
from forgetd.vault.texts import Vault, destroy

_NEWEST_FIRST = select(SigningKey).order_by(SigningKey.number.desc())


def rotate(database: Database, vault: Vault) -> SigningKeyView:
    try:
        with database.write() as session:
            old = _newest(session)
            old.retired_at = now(session)
            destroy(session, old.keyid, Contents.SECRET)
            add_key(session, vault, old.number + 1)
            return SigningKeyView.model_validate(_newest(session))
    except IntegrityError:
        raise ConflictError("rotating", "Another call has just rotated the key") from None


def list_keys(database: Database) -> list[SigningKeyView]:
    """The current one first."""
    with database.read() as session:
        return [SigningKeyView.model_validate(key) for key in session.scalars(_NEWEST_FIRST)]


def public_keys(database: Database) -> dsse.PublicKeys:
    return dsse.public_keys("".join(key.pem for key in list_keys(database)).encode())


def private_key(session: Session, vault: Vault) -> dsse.PrivateKey:
    keyid = _newest(session).keyid
    try:
        secret = vault.get_line(session, keyid, Contents.SECRET)
    except JobError:
        if _newest(session).keyid == keyid:
            raise
        return private_key(session, vault)  # It was rotated between the two reads.
    return ec.derive_private_key(int(secret, 16), ec.SECP256R1())


def _newest(session: Session) -> SigningKey:
    return session.scalars(_NEWEST_FIRST.limit(1)).one()


def add_key(session: Session, vault: Vault, number: int) -> dsse.PrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    keyid, pem = dsse.key_id(key.public_key()), dsse.to_pem(key.public_key())
    session.add(SigningKey(number=number, keyid=keyid, pem=pem, created_at=now(session)))
    vault.put_line(session, keyid, Contents.SECRET, f"{key.private_numbers().private_value:x}")
    return key

"""DSSE signatures: ECDSA P-256 with SHA-256, over a payload and its type."""

import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel, Field

from forgetd.errors import InvalidInputError, VerificationError

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey
PublicKeys = Mapping[str, PublicKey]  # by key id
_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")
_INFO = serialization.PublicFormat.SubjectPublicKeyInfo


class Signature(BaseModel):
    keyid: str = Field(default="", description="SHA-256 of the public key in DER.")
    sig: str


class Envelope(BaseModel):
    payload: str
    payloadType: str  # noqa: N815
    signatures: list[Signature] = Field(max_length=16)


def key_id(key: PublicKey) -> str:
    return hashlib.sha256(key.public_bytes(serialization.Encoding.DER, _INFO)).hexdigest()


def to_pem(key: PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.PEM, _INFO).decode()


def public_keys(pem: bytes) -> PublicKeys:
    """Every key of a PEM file, which may hold several."""
    try:
        loaded = [serialization.load_pem_public_key(block) for block in _PEM.findall(pem)]
    except (ValueError, UnsupportedAlgorithm):
        loaded = []
    if keys := {key_id(key): key for key in loaded if isinstance(key, PublicKey)}:
        return keys
    raise InvalidInputError("invalid_public_key", "The public key is not an ECDSA key in PEM form")


def sign(key: PrivateKey, kind: str, body: bytes) -> Signature:
    raw = key.sign(_signed_bytes(kind, body), ec.ECDSA(hashes.SHA256()))
    return Signature(keyid=key_id(key.public_key()), sig=b64encode(raw).decode())


def check(keys: PublicKeys, kind: str, body: bytes, signatures: Sequence[Signature]) -> str:
    """The id of the key that signed. A signature's own key id is only a hint."""
    signed = _signed_bytes(kind, body)
    for keyid, key in keys.items():
        for signature in signatures:
            with suppress(InvalidSignature, ValueError):
                key.verify(_decode(signature.sig), signed, ec.ECDSA(hashes.SHA256()))
                return keyid
    named = [signature.keyid for signature in signatures if re.fullmatch("[0-9a-f]{64}", signature.keyid)]
    if named and not any(keyid in keys for keyid in named):
        detail = f"It names the signing key {named[0]}, which is not among the public keys"
        raise VerificationError("unknown_signing_key", detail)
    detail = "The signature does not match: the file was changed after signing"
    raise VerificationError("bad_signature", detail)


def enclose(key: PrivateKey, kind: str, body: bytes) -> Envelope:
    return Envelope(payload=b64encode(body).decode(), payloadType=kind, signatures=[sign(key, kind, body)])


def unpack(keys: PublicKeys, envelope: Envelope) -> tuple[bytes, str]:
    """The payload, once its signature is checked, and the id of the key."""
    try:
        body = _decode(envelope.payload)
    except ValueError:
        raise VerificationError("bad_signature", "The envelope's payload is not base64") from None
    return body, check(keys, envelope.payloadType, body, envelope.signatures)


def _signed_bytes(kind: str, body: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(kind.encode()), kind.encode(), len(body), body)


def _decode(text: str) -> bytes:
    return b64decode(text.replace("-", "+").replace("_", "/"), validate=True)  # DSSE allows both alphabets.

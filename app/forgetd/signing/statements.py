"""A report as the predicate of an in-toto statement, whose subject is the model's digest."""

import hashlib
import json
from dataclasses import dataclass

from forgetd.database.columns import Json
from forgetd.errors import VerificationError
from forgetd.signing import dsse

PAYLOAD_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE = "urn:forgetd:report:v1"
_NO_FILES = hashlib.sha256().hexdigest()  # the digest of a model that was never prepared


@dataclass(frozen=True)
class SignedReport:
    body: Json
    keyid: str
    envelope: dsse.Envelope

    @property
    def sha256(self) -> str:
        return sha256_of(self.body)


def as_bytes(document: Json) -> bytes:
    """As it is served and hashed."""
    return json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def sha256_of(report: Json) -> str:
    return hashlib.sha256(as_bytes(report)).hexdigest()


def sign_report(key: dsse.PrivateKey, report: Json) -> dsse.Envelope:
    model = report["model"]
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": model["name"], "digest": {"sha256": model["digest_after"] or _NO_FILES}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": report,
    }
    return dsse.enclose(key, PAYLOAD_TYPE, as_bytes(statement))


def open_report(keys: dsse.PublicKeys, envelope: dsse.Envelope) -> SignedReport:
    payload, keyid = dsse.unpack(keys, envelope)
    statement = json.loads(payload) if envelope.payloadType == PAYLOAD_TYPE else {}
    if statement.get("predicateType") != PREDICATE_TYPE:
        raise VerificationError("not_a_report", "What was signed is not a forgetd report")
    return SignedReport(statement["predicate"], keyid, envelope)

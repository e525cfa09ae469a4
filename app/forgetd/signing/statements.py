"""What is signed: a report's JSON, and its pages as people see them.

The JSON is the predicate of an in-toto statement, whose subject is the model's digest. An envelope inside a
PDF would prove nothing about its visible text, so a page's last line is a comment that holds a DSSE
signature over all the bytes before it.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from forgetd.errors import VerificationError
from forgetd.signing import dsse

Json = dict[str, Any]
PAYLOAD_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE, AUDIT_TYPE = "urn:forgetd:report:v1", "urn:forgetd:audit:v1"
EXPORT_TYPE = "urn:forgetd:export:v1"
_NO_FILES = hashlib.sha256().hexdigest()  # the digest of a model that was never prepared
PDF, HTML = "application/pdf", "text/html"
_COMMENTS = {PDF: "%{}\n", HTML: "<!--{}-->\n"}
_SEAL = re.compile(rb"forgetd-signature ([0-9a-f]{64}) ([A-Za-z0-9+/=]+)")
_LONGEST_SEAL = 256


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


def sign_report(key: dsse.PrivateKey, report: Json, kind: str = PREDICATE_TYPE) -> dsse.Envelope:
    model = report["model"]
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": model["name"], "digest": {"sha256": model["digest_after"] or _NO_FILES}}],
        "predicateType": kind,
        "predicate": report,
    }
    return dsse.enclose(key, PAYLOAD_TYPE, as_bytes(statement))


def open_report(keys: dsse.PublicKeys, envelope: dsse.Envelope) -> SignedReport:
    payload, keyid = dsse.unpack(keys, envelope)
    statement = json.loads(payload) if envelope.payloadType == PAYLOAD_TYPE else {}
    if statement.get("predicateType") not in (PREDICATE_TYPE, AUDIT_TYPE, EXPORT_TYPE):
        raise VerificationError("not_a_report", "What was signed is not a forgetd report")
    return SignedReport(statement["predicate"], keyid, envelope)


def seal(key: dsse.PrivateKey, kind: str, document: bytes) -> bytes:
    return document + _last_line(kind, dsse.sign(key, kind, document))


def check_seal(keys: dsse.PublicKeys, kind: str, sealed: bytes) -> None:
    if found := _SEAL.search(sealed[-_LONGEST_SEAL:]):
        signature = dsse.Signature(keyid=found[1].decode(), sig=found[2].decode())
        if sealed.endswith(line := _last_line(kind, signature)):
            dsse.check(keys, kind, sealed.removesuffix(line), [signature])
            return
    detail = "The file does not end with a signature. Editing, printing or saving it again removes that"
    raise VerificationError("no_signature", detail)


def _last_line(kind: str, signature: dsse.Signature) -> bytes:
    return _COMMENTS[kind].format(f"forgetd-signature {signature.keyid} {signature.sig}").encode()

"""Checking reports, their chain and a model folder, with nothing but public keys."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from forgetd.disk import file_sha256
from forgetd.errors import VerificationError
from forgetd.signing import dsse, statements
from forgetd.signing.statements import SignedReport, open_report
from forgetd.store.snapshots import model_digest

_ENVELOPE = re.compile(rb'\{"payload":"[A-Za-z0-9+/=]+","payloadType":"[^"]+","signatures":\[[^\]]+\]\}')
_NOT_THE_MODEL = {".git", ".gitattributes", ".github", ".gitignore"}  # as in OpenSSF model signing


class Verified(BaseModel):
    request_id: str = Field(description="For a deep audit or an export, its id.")
    outcome: str = Field(description="A valid signature can stand under a failure.")
    model: str
    version: int | None
    digest: str | None
    keyid: str
    sha256: str = Field(description="Of the JSON report; the next report of the model holds it.")
    undone: bool | None = Field(
        default=None, description="A rollback has left the version that it signs. Null if that is not known."
    )


def summary(signed: SignedReport) -> Verified:
    body, model = signed.body, signed.body["model"]
    return Verified(
        request_id=body.get("request_id") or body.get("audit_id") or body["export_id"],
        outcome=body["outcome"],
        model=model["name"],
        version=model["version_after"],
        digest=model["digest_after"],
        keyid=signed.keyid,
        sha256=signed.sha256,
    )


def verify_file(keys: dsse.PublicKeys, content: bytes, others: Sequence[SignedReport] = ()) -> SignedReport:
    """A DSSE envelope, a PDF or an HTML page; or a JSON report that equals one of `others`."""
    if not is_bare_report(content):
        return open_report(keys, _envelope_in(keys, content))
    if same := next((other for other in others if other.body == json.loads(content)), None):
        return same
    if others:
        raise VerificationError("bad_signature", "It differs from every signed report that was given with it")
    raise VerificationError("no_signature", "A JSON report has no signature of its own. Add its `dsse` file")


def is_bare_report(content: bytes) -> bool:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(document, dict) and "schema_version" in document


def check_chain(reports: Sequence[SignedReport]) -> list[str]:
    """Raises if neighbours do not link. Returns the gaps, where no link could be checked."""
    linked = {report.sha256: report for report in reports if report.body.get("chain")}
    bodies = {key: report.body for key, report in linked.items()}
    places = sorted((body["model"]["name"], body["chain"]["number"], key) for key, body in bodies.items())
    gaps = []
    for (model, number, sha256), (next_model, next_number, next_sha256) in pairwise(places):
        if model != next_model:
            continue
        if next_number > number + 1:
            gaps.append(f"The reports of {model} between number {number} and {next_number} were not given")
        elif linked[next_sha256].body["chain"]["previous_sha256"] != sha256:
            detail = f"Report {next_number} of {model} does not follow report {number}"
            raise VerificationError("broken_chain", detail)
    return gaps


def check_folder(folder: Path, reports: Sequence[SignedReport]) -> SignedReport:
    """The folder must hold exactly the weights of the latest of the reports, or an exported adapter."""
    latest = max(reports, key=lambda own: (own.body["model"]["version_after"] or 0, "export_id" in own.body))
    model, digest = latest.body["model"], folder_digest(folder)
    if digest == latest.body.get("adapter_digest", model["digest_after"]):
        return latest
    whose = "the adapter of " * ("export_id" in latest.body)
    fault = f"is not {whose}version {model['version_after']}: a file differs, is missing or was added"
    if digest == model["digest_before"] and not whose:
        fault = f"holds version {model['version_before']}, from before the request"
    raise VerificationError("wrong_model", f"The folder {fault}")


def folder_digest(folder: Path) -> str:
    return model_digest({path.relative_to(folder).as_posix(): file_sha256(path) for path in _files(folder)})


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        if path.is_file() and path.relative_to(folder).parts[0] not in _NOT_THE_MODEL:
            yield path


def _envelope_in(keys: dsse.PublicKeys, content: bytes) -> dsse.Envelope:
    if kind := {b"%pdf-": statements.PDF, b"<!doc": statements.HTML}.get(content[:5].lower()):
        statements.check_seal(keys, kind, content)
        content = found[0] if (found := _ENVELOPE.search(content)) else b""
    try:
        return dsse.Envelope.model_validate_json(content)
    except ValidationError:
        detail = "This is no forgetd report in DSSE, PDF, HTML or JSON form"
        raise VerificationError("not_a_report", detail) from None

"""Reports, and the keys that sign them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.concurrency import run_in_threadpool

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, READ, TheService
from forgetd.api.downloads import FILE_BODY
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.fields import ShortText
from forgetd.reports import html, queries
from forgetd.reports.blocks import MEDIA_TYPES, Format, file_name
from forgetd.reports.letter import Language, LetterFormat
from forgetd.reports.schema import Report, json_schema
from forgetd.signing import keys, verifying
from forgetd.signing.schemas import SigningKeyView
from forgetd.workflows import answers, rollback

router = APIRouter(prefix="/v1", tags=["reports"])
Form = Annotated[Format, Query(alias="format", description="`dsse` is the JSON, signed.")]
EarlierJob = Annotated[str | None, Query(description="For a report from before a retry or a rollback.")]
LetterForm = Annotated[LetterFormat, Query(alias="format")]
Controller = Annotated[ShortText | None, Query(description="By default, FORGETD_CONTROLLER.")]
Documented = dict[int | str, dict[str, Any]]
REPORT: Documented = documented(404, 409) | {200: {"content": {"text/html": {}, "application/pdf": {}}}}
LETTER: Documented = documented(404, 409) | {200: {"content": {"application/pdf": {}, "text/plain": {}}}}


@router.get(
    "/forget-requests/{request_id}/report",
    dependencies=[READ],
    response_model=Report,
    responses=REPORT,
)
def get_report(
    service: TheService, request_id: str, form: Form = "json", job_id: EarlierJob = None
) -> Response:
    """Every completed, failed or rejected request has one."""
    return as_report(queries.get_report(service, request_id, form, job_id), request_id, form)


def as_report(content: bytes, known_id: str, form: Format) -> Response:
    headers = {"Content-Disposition": f'inline; filename="{file_name(known_id, form)}"'}
    if form == "html":
        headers["Content-Security-Policy"] = f"{html.policy()}; frame-ancestors 'self'"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[form])


@router.get(
    "/forget-requests/{request_id}/letter",
    dependencies=[READ],
    response_class=Response,
    responses=LETTER,
)
def get_letter(
    service: TheService,
    request_id: str,
    language: Language = "en",
    form: LetterForm = "pdf",
    controller: Controller = None,
) -> Response:
    """The answer to the person, for a request that was completed or rejected."""
    content = answers.erasure_letter(service, [request_id], language, form, controller)
    return as_letter(content, request_id, language, form)


def as_letter(content: bytes, known_id: str, language: Language, form: LetterFormat) -> Response:
    ending = "pdf" if form == "pdf" else "txt"
    headers = {"Content-Disposition": f'inline; filename="{known_id}-{language}.{ending}"'}
    return Response(content, headers=headers, media_type=MEDIA_TYPES.get(form, "text/plain"))


@router.get("/report-schema")
def get_report_schema() -> dict[str, Any]:
    """The JSON Schema of a report. It needs no key."""
    return json_schema()


@router.post("/reports/verify", dependencies=[READ], responses=documented(413), openapi_extra=FILE_BODY)
async def verify_report(service: TheService, call: Request) -> verifying.Verified:
    """Check a PDF, HTML or DSSE file against this service's keys. `forgetd verify` does it offline."""
    known = await run_in_threadpool(keys.public_keys, service.database)
    found = verifying.summary(await run_in_threadpool(verifying.verify_file, known, await call.body()))
    found.undone = await run_in_threadpool(rollback.is_undone, service, found, call.state.caller)
    return found


Every = Annotated[bool, Query(alias="all", description="Retired keys too.")]
signing_router = APIRouter(prefix="/v1", tags=["signing keys"])


@signing_router.get("/signing-key", response_class=PlainTextResponse)
def get_signing_key(service: TheService, every: Every = False) -> str:
    """The PEM public key that reports are signed with. It needs no API key."""
    return "".join(key.pem for key in keys.list_keys(service.database)[: None if every else 1])


@signing_router.get("/signing-keys", dependencies=[READ])
def list_signing_keys(service: TheService) -> Page[SigningKeyView]:
    return Page(items=keys.list_keys(service.database), next_cursor=None)


@signing_router.post(
    "/signing-keys", status_code=201, dependencies=[ADMIN, EVERY_MODEL], responses=documented(409)
)
def rotate_signing_key(service: TheService) -> SigningKeyView:
    """Sign with a new key from now on. The old one's private half is destroyed."""
    return keys.rotate(service.database, service.vault)

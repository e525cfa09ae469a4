"""Access requests: what a model holds on a person."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from forgetd.api.dependencies import READ, Reader, Reviewer, Submitter, TheService, check_field
from forgetd.api.problems import documented
from forgetd.api.routes import reports, requests
from forgetd.api.routes.reports import LETTER, Controller, as_letter
from forgetd.api.routes.requests import IdempotencyKey, Listing, accepted
from forgetd.database.pages import Page
from forgetd.reports.letter import Language
from forgetd.requests import queries
from forgetd.requests.findings import FindingsView
from forgetd.requests.schemas import FollowUp, NewAccessRequest, RequestView
from forgetd.workflows import answers

router = APIRouter(prefix="/v1/access-requests", tags=["access requests"])
Form = Annotated[Literal["json", "pdf", "text"], Query(alias="format", description="`pdf` is signed.")]


@router.post("", status_code=202, response_model=RequestView, responses=documented(409, 413, 415))
async def create_access_request(
    service: TheService,
    caller: Submitter,
    call: Request,
    new: NewAccessRequest,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Search the model for a person. It changes no weights, and completes as `measured`."""
    check_field(caller, new.model)
    return await accepted(
        call, answers.prepare_access(service, new, caller.id, idempotency_key), router.prefix
    )


@router.get("")
def list_access_requests(service: TheService, caller: Reader, query: Listing) -> Page[RequestView]:
    own = query.model_copy(update={"kind": query.kind or "access"})
    return queries.list_requests(service, own, caller.models)


@router.get("/{request_id}/findings", response_model=FindingsView, responses=LETTER)
def get_findings(
    service: TheService,
    caller: Reviewer,
    request_id: str,
    form: Form = "json",
    language: Language = "en",
    controller: Controller = None,
) -> FindingsView | Response:
    """As `pdf` or `text`, they are a letter to the person."""
    if form == "json":
        return answers.read_findings(service, request_id, caller.id)
    content = answers.access_letter(
        service, request_id, caller.id, answers.writer(service, language, controller), form
    )
    return as_letter(content, request_id, language, form)


@router.post(
    "/{request_id}/erasure",
    status_code=202,
    response_model=RequestView,
    responses=documented(404, 409, 413, 415),
)
async def erase_findings(
    service: TheService,
    caller: Submitter,
    call: Request,
    request_id: str,
    asked: FollowUp | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """File a forget request for the person, with what was found."""
    sent = (service, request_id, asked or FollowUp(), caller.id, idempotency_key)
    return await accepted(call, await run_in_threadpool(answers.prepare_erasure, *sent))


for path, method, endpoint in (  # These are the same for both kinds of request.
    ("", "GET", requests.get_request),
    ("/events", "GET", requests.list_events),
    ("/report", "GET", reports.get_report),
    ("/cancel", "POST", requests.cancel_request),
    ("/retry", "POST", requests.retry_request),
    ("/extend", "POST", requests.extend_request),
    ("/samples", "DELETE", requests.delete_samples),
):
    router.add_api_route(
        f"/{{request_id}}{path}",
        endpoint,
        methods=[method],
        name=f"{endpoint.__name__}_of_access",
        dependencies=[READ] * (method == "GET"),
        responses=reports.REPORT if path == "/report" else documented(404, 409, 413, 415),
    )

"""Sending forget requests, following and reviewing them, and previewing their spans."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import Field, ValidationError
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from forgetd.api.batches import Batches
from forgetd.api.dependencies import READ, SUBMIT, Admin, Reader, Reviewer, Submitter, TheService, check_field
from forgetd.api.downloads import FILE_BODY
from forgetd.api.limits import SMALL_BYTES
from forgetd.api.problems import documented
from forgetd.api.routes import Later, NumberedPaging
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.database.pages import Page
from forgetd.fields import ShortText
from forgetd.files.columns import Unused
from forgetd.files.decoding import declared_charset
from forgetd.files.people import People, read_people
from forgetd.files.samples import Format, Reading, Split, read_upload
from forgetd.keys.schemas import Caller, Scope
from forgetd.requests import queries
from forgetd.requests.review_schemas import (
    EditedSpans,
    NewPreview,
    PreviewView,
    Rejection,
    SpansView,
    Verdict,
)
from forgetd.requests.schemas import (
    Closing,
    EventView,
    Extension,
    ImportedRequest,
    ImportedRows,
    Mending,
    NewRequest,
    RequestCounts,
    RequestOptions,
    RequestView,
)
from forgetd.requests.schemas import Scope as RequestScope
from forgetd.service import Service
from forgetd.workflows import amend, review, submit, trail

_PREFIX = "/v1/forget-requests"
submission_router = APIRouter(prefix=_PREFIX, tags=["forget requests"], responses=documented(409, 413))
IdempotencyKey = Annotated[str | None, Header(max_length=255)]


class ImportOptions(RequestOptions):
    """`subject` is not among them, since a URL ends up in the logs of proxies."""

    per: Literal["file", "row"] = Field(default="file", description="`row`: a request for each person's row.")
    scope: RequestScope | None = Field(default=None, description="As in a request's body.")
    format: Format | None = Field(default=None, description="By default, what the file's content shows.")
    column: ShortText = Field(default="text", description="Of a table.")
    sheet: ShortText | None = Field(default=None, description="Of a workbook.")
    split: Split = Field(default="lines", description="What makes a sample of plain text.")
    encoding: ShortText | None = Field(default=None, description="By default, detected. Such as cp1250.")


@submission_router.post("", status_code=202, response_model=RequestView, responses=documented(415))
async def create_request(
    caller: Submitter, call: Request, new: NewRequest, idempotency_key: IdempotencyKey = None
) -> Response:
    """202 means that the request is committed. With the same `Idempotency-Key`, a repeat returns it."""
    return await _submit(caller, call, new, idempotency_key)


@submission_router.post(
    "/import", status_code=202, response_model=ImportedRequest | ImportedRows, openapi_extra=FILE_BODY
)
async def import_request(
    caller: Submitter,
    call: Request,
    options: Annotated[ImportOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """The body is a CSV, TSV, xlsx, JSON, JSON Lines or text file. It makes one request, or one a row."""
    own = [*RequestOptions.model_fields, "scope"]
    given = {name: getattr(options, name) for name in own if name in call.query_params}
    reading, unused = Reading(**options.model_dump(exclude={*own, "per"})), Unused()
    content, media_type = await call.body(), call.headers.get("content-type", "")
    if options.per == "row":
        _check_rights(caller, options)
        people = await run_in_threadpool(read_people, content, reading, charset=declared_charset(media_type))
        return await _submit_rows(caller, call, people, given, idempotency_key)
    body = await run_in_threadpool(read_upload, content, reading, media_type, unused)
    try:
        new = await run_in_threadpool(NewRequest.model_validate, body | given)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None
    return await _submit(caller, call, new, idempotency_key, unused)


def _check_rights(caller: Caller, options: RequestOptions) -> None:
    check_field(caller, options.model)
    if options.allow_public:
        caller.require(Scope.ADMIN, "`allow_public`")


async def _submit_rows(
    caller: Caller, call: Request, people: People, options: dict[str, Any], idempotency_key: str | None
) -> Response:
    service: Service = call.app.state.service
    done = await run_in_threadpool(submit.accept_rows, service, people, options, caller.id, idempotency_key)
    later = BackgroundTask(service.wake_a_worker, options["model"])
    return Response(done.model_dump_json(), 202, None, "application/json", later)


async def _submit(
    caller: Caller, call: Request, new: NewRequest, idempotency_key: str | None, unused: Unused | None = None
) -> Response:
    service: Service = call.app.state.service
    _check_rights(caller, new)
    sent = (service, new, caller.id, idempotency_key)
    is_small = len(await call.body()) <= SMALL_BYTES
    prepared = submit.prepare(*sent) if is_small else await run_in_threadpool(submit.prepare, *sent)
    return await accepted(call, prepared, unused=unused)


async def accepted(
    call: Request, prepared: submit.Submission, prefix: str = _PREFIX, unused: Unused | None = None
) -> Response:
    batches: Batches = call.app.state.batches
    request = await batches.submissions.ask(prepared)
    call.state.request_id = request.id
    headers = {"Location": f"{prefix}/{request.id}"}
    later = BackgroundTask(batches.wake_ups.ask, request.model)
    answer = ImportedRequest(**dict(request), warnings=unused.warnings()) if unused else request
    return Response(answer.model_dump_json(), 202, headers, "application/json", later)


Listing = Annotated[queries.RequestQuery, Query()]
Filters = Annotated[queries.RequestFilter, Query()]
router = APIRouter(prefix=_PREFIX, tags=["forget requests"])


@router.get("")
def list_requests(service: TheService, caller: Reader, query: Listing) -> Page[RequestView]:
    return queries.list_requests(service, query, caller.models)


@router.get("/counts")
def count_requests(service: TheService, caller: Reader, wanted: Filters) -> RequestCounts:
    return queries.count(service, wanted, caller.models)


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def export_register(service: TheService, caller: Reader, wanted: Filters) -> Response:
    """Every request as a row of a CSV file, without its text."""
    headers = {"Content-Disposition": 'attachment; filename="forget-requests.csv"'}
    rows = queries.export(service, wanted, caller.models)
    return StreamingResponse(rows, headers=headers, media_type="text/csv")


@router.get("/{request_id}", dependencies=[READ], responses=documented(404))
async def get_request(call: Request, request_id: str, wait: Wait = 0) -> RequestView:
    batches: Batches = call.app.state.batches
    read = partial(batches.requests.ask, request_id)
    return await wait_until(call, wait, read, lambda request: request.is_at_rest)


@router.post("/{request_id}/cancel", responses=documented(404, 409, 413, 415))
def cancel_request(
    service: TheService, caller: Submitter, request_id: str, closing: Closing | None = None
) -> RequestView:
    """Once this answers 200, the request will not change the model. With a reason, it closes a failed one."""
    return amend.cancel(service, request_id, caller.id, closing.reason if closing else None)


@router.post("/{request_id}/retry", responses=documented(404, 409, 413, 415))
def retry_request(
    service: TheService, caller: Submitter, request_id: str, later: Later, mending: Mending | None = None
) -> RequestView:
    """Queue a failed or cancelled request again."""
    request = amend.retry(service, request_id, caller.id, mending)
    later.add_task(service.wake_a_worker, request.model)
    return request


@router.post("/{request_id}/extend", responses=documented(404, 409, 413, 415))
def extend_request(
    service: TheService, caller: Reviewer, request_id: str, extension: Extension
) -> RequestView:
    """Move `due_at` by what the regulation allows, once. Telling the person is up to you."""
    return amend.extend(service, request_id, caller.id, extension)


@router.get("/{request_id}/events", dependencies=[READ], responses=documented(404))
def list_events(service: TheService, request_id: str, query: NumberedPaging) -> Page[EventView]:
    return trail.list_events(service, request_id, query)


@router.delete("/{request_id}/samples", responses=documented(404, 409))
def delete_samples(service: TheService, caller: Admin, request_id: str) -> RequestView:
    """Destroy the stored text. The reports stay, but the erasure can never be tested or applied again."""
    return amend.delete_samples(service, request_id, caller.id, caller.models)


review_router = APIRouter(
    prefix=_PREFIX + "/{request_id}", tags=["reviews"], responses=documented(404, 409, 413, 415)
)


@review_router.get("/spans")
def read_spans(service: TheService, caller: Reviewer, request_id: str) -> SpansView:
    """The samples with their spans, while the request is `awaiting_review`."""
    return review.read_spans(service, request_id, caller.id)


@review_router.put("/spans")
def edit_spans(service: TheService, caller: Reviewer, request_id: str, edits: EditedSpans) -> SpansView:
    return review.edit_spans(service, request_id, caller.id, edits)


@review_router.post("/approve")
def approve_request(
    service: TheService, caller: Reviewer, request_id: str, later: Later, verdict: Verdict | None = None
) -> RequestView:
    """Queue the request with its spans as they now stand."""
    request = review.approve(service, request_id, caller.id, verdict or Verdict())
    later.add_task(service.wake_a_worker, request.model)
    return request


@review_router.post("/reject")
def reject_request(
    service: TheService, caller: Reviewer, request_id: str, verdict: Rejection | None = None
) -> RequestView:
    """End the request. The model is unchanged, and the report says who decided."""
    return review.reject(service, request_id, caller.id, verdict or Verdict())


preview_router = APIRouter(prefix="/v1/annotations", tags=["annotations"], dependencies=[SUBMIT])


@preview_router.post("", status_code=202, responses=documented(409, 413, 415))
def create_annotation(
    service: TheService, caller: Submitter, new: NewPreview, response: Response, later: Later
) -> PreviewView:
    """Preview the spans that a request would get. The text is deleted when the preview ends."""
    check_field(caller, new.model)
    preview = review.start_preview(service, new)
    response.headers["Location"] = f"{preview_router.prefix}/{preview.id}"
    later.add_task(service.wake_a_worker, new.model)
    return preview


@preview_router.get("/{annotation_id}", responses=documented(404))
async def get_annotation(
    service: TheService, call: Request, annotation_id: str, wait: Wait = 0
) -> PreviewView:
    read = on_a_thread(review.get_preview, service, annotation_id)
    return await wait_until(call, wait, read, lambda preview: preview.has_ended)

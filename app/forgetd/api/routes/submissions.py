from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from forgetd.api import reach
from forgetd.api.batches import Batches
from forgetd.api.dependencies import Submitter
from forgetd.api.downloads import FILE_BODY
from forgetd.api.limits import SMALL_BYTES
from forgetd.api.problems import documented
from forgetd.fields import ShortText
from forgetd.files.samples import Format, Reading, Split, read_upload
from forgetd.keys.schemas import Caller, Scope
from forgetd.requests.schemas import NewRequest, RequestOptions, RequestView
from forgetd.service import Service
from forgetd.workflows import submit

router = APIRouter(prefix="/v1/forget-requests", tags=["forget requests"], responses=documented(409, 413))
IdempotencyKey = Annotated[str | None, Header(max_length=255)]


class ImportOptions(RequestOptions):
    """`subject` is not among them, since a URL ends up in the logs of proxies."""

    format: Format | None = Field(default=None, description="By default, what the file's content shows.")
    column: ShortText = Field(default="text", description="Of a table.")
    sheet: ShortText | None = Field(default=None, description="Of a workbook.")
    split: Split = Field(default="lines", description="What makes a sample of plain text.")
    encoding: ShortText | None = Field(default=None, description="By default, detected. Such as cp1250.")


@router.post("", status_code=202, response_model=RequestView, responses=documented(415))
async def create_request(
    caller: Submitter, call: Request, new: NewRequest, idempotency_key: IdempotencyKey = None
) -> Response:
    """202 means that the request is committed. With the same `Idempotency-Key`, a repeat returns it."""
    return await _submit(caller, call, new, idempotency_key)


@router.post("/import", status_code=202, response_model=RequestView, openapi_extra=FILE_BODY)
async def import_request(
    caller: Submitter,
    call: Request,
    options: Annotated[ImportOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """The body is a CSV, TSV, xlsx, JSON, JSON Lines or text file, whose samples make one request."""
    given = {
        name: getattr(options, name) for name in RequestOptions.model_fields if name in call.query_params
    }
    reading = Reading(**options.model_dump(exclude=set(RequestOptions.model_fields)))
    body = await run_in_threadpool(
        read_upload, await call.body(), reading, call.headers.get("content-type", "")
    )
    try:
        new = await run_in_threadpool(NewRequest.model_validate, body | given)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None
    return await _submit(caller, call, new, idempotency_key)


async def _submit(caller: Caller, call: Request, new: NewRequest, idempotency_key: str | None) -> Response:
    service: Service = call.app.state.service
    batches: Batches = call.app.state.batches
    reach.check_field(caller, new.model)
    if new.allow_public:
        caller.require(Scope.ADMIN, "`allow_public`")
    sent = (service, new, caller.id, idempotency_key)
    is_small = len(await call.body()) <= SMALL_BYTES
    request = await batches.submissions.ask(
        submit.prepare(*sent) if is_small else await run_in_threadpool(submit.prepare, *sent)
    )
    call.state.request_id = request.id
    headers, wake = {"Location": f"{router.prefix}/{request.id}"}, batches.wake_ups.ask
    later = BackgroundTask(wake, request.model) if service.broker else None
    return Response(request.model_dump_json(), 202, headers, "application/json", later)

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from fastapi.responses import StreamingResponse

from forgetd.api.batches import Batches
from forgetd.api.dependencies import READ, Admin, Reader, Reviewer, Submitter, TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, wait_until
from forgetd.database.pages import NumberedPageQuery, Page
from forgetd.requests import queries, register
from forgetd.requests.event_schemas import EventView
from forgetd.requests.schemas import Extension, RequestView
from forgetd.workflows import amend, deletion, trail

router = APIRouter(prefix="/v1/forget-requests", tags=["forget requests"])


@router.get("")
def list_requests(
    service: TheService, caller: Reader, query: Annotated[queries.RequestQuery, Query()]
) -> Page[RequestView]:
    return queries.list_requests(service, query, caller.models)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
)
def export_register(
    service: TheService, caller: Reader, wanted: Annotated[queries.RequestFilter, Query()]
) -> Response:
    """Every request as a row of a CSV file, without its text."""
    headers = {"Content-Disposition": 'attachment; filename="forget-requests.csv"'}
    return StreamingResponse(
        register.export(service, wanted, caller.models), headers=headers, media_type="text/csv"
    )


@router.get("/{request_id}", dependencies=[READ], responses=documented(404))
async def get_request(call: Request, request_id: str, wait: Wait = 0) -> RequestView:
    batches: Batches = call.app.state.batches
    return await wait_until(
        call, wait, lambda: batches.requests.ask(request_id), lambda request: request.is_at_rest
    )


@router.post("/{request_id}/cancel", responses=documented(404, 409))
def cancel_request(service: TheService, caller: Submitter, request_id: str) -> RequestView:
    """Once this answers 200, the request will not change the model."""
    return amend.cancel(service, request_id, caller.id)


@router.post("/{request_id}/retry", responses=documented(404, 409))
def retry_request(
    service: TheService, caller: Submitter, request_id: str, later: BackgroundTasks
) -> RequestView:
    """Queue a failed or cancelled request again."""
    request = amend.retry(service, request_id, caller.id)
    later.add_task(service.wake_a_worker, request.model)
    return request


@router.post("/{request_id}/extend", responses=documented(404, 409, 413, 415))
def extend_request(
    service: TheService, caller: Reviewer, request_id: str, extension: Extension
) -> RequestView:
    """Move `due_at` by what the regulation allows, once. Telling the person is up to you."""
    return amend.extend(service, request_id, caller.id, extension)


@router.get("/{request_id}/events", dependencies=[READ], responses=documented(404))
def list_events(
    service: TheService, request_id: str, query: Annotated[NumberedPageQuery, Query()]
) -> Page[EventView]:
    return trail.list_events(service, request_id, query)


@router.delete("/{request_id}/samples", responses=documented(404, 409))
def delete_samples(service: TheService, caller: Admin, request_id: str) -> RequestView:
    """Destroy the stored text. The reports stay, but the erasure can never be tested or applied again."""
    return deletion.delete_samples(service, request_id, caller.id, caller.models)

from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Header, Query, Request, Response
from fastapi.responses import JSONResponse

from forgetd.api.dependencies import ApiKeyId, TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, wait_until
from forgetd.database.pages import Page
from forgetd.reports import queries as reports
from forgetd.reports.schema import Report
from forgetd.requests import queries, rules
from forgetd.requests.schemas import NewRequest, RequestView

router = APIRouter(prefix="/v1/forget-requests", tags=["forget requests"])


@router.post("", status_code=202, responses=documented(409, 413, 415))
def create_request(
    service: TheService,
    key_id: ApiKeyId,
    new: NewRequest,
    response: Response,
    later: BackgroundTasks,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> RequestView:
    """202 means that the request is committed. With the same `Idempotency-Key`, a repeat returns it."""
    request = rules.submit(service, new, key_id, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{request.id}"
    later.add_task(service.wake_a_worker, request.model)
    return request


@router.get("")
def list_requests(service: TheService, query: Annotated[queries.RequestQuery, Query()]) -> Page[RequestView]:
    return queries.list_requests(service, query)


@router.get("/{request_id}", responses=documented(404))
async def get_request(service: TheService, call: Request, request_id: str, wait: Wait = 0) -> RequestView:
    return await wait_until(
        call, wait, lambda: queries.get_request(service, request_id), lambda request: request.is_at_rest
    )


@router.post("/{request_id}/cancel", responses=documented(404, 409))
def cancel_request(service: TheService, request_id: str) -> RequestView:
    """Once this answers 200, the request will not change the model."""
    return rules.cancel(service, request_id)


@router.post("/{request_id}/retry", responses=documented(404, 409))
def retry_request(service: TheService, request_id: str, later: BackgroundTasks) -> RequestView:
    """Queue a failed or cancelled request again."""
    request = rules.retry(service, request_id)
    later.add_task(service.wake_a_worker, request.model)
    return request


@router.get("/{request_id}/report", response_model=Report, responses=documented(404, 409))
def get_report(
    service: TheService,
    request_id: str,
    _format: Annotated[Literal["json"], Query(alias="format")] = "json",
    job_id: Annotated[str | None, Query(description="For a report from before a retry.")] = None,
) -> JSONResponse:
    """Every completed, failed or rejected request has one."""
    return JSONResponse(reports.get_report(service, request_id, job_id))

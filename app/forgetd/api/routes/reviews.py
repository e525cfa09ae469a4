from fastapi import APIRouter, BackgroundTasks

from forgetd.api.dependencies import Reviewer, TheService
from forgetd.api.problems import documented
from forgetd.requests.review_schemas import EditedSpans, SpansView, Verdict
from forgetd.requests.schemas import RequestView
from forgetd.workflows import review

router = APIRouter(
    prefix="/v1/forget-requests/{request_id}",
    tags=["reviews"],
    responses=documented(404, 409, 413, 415),
)


@router.get("/spans")
def read_spans(service: TheService, caller: Reviewer, request_id: str) -> SpansView:
    """The samples with their spans, while the request is `awaiting_review`."""
    return review.read_spans(service, request_id, caller.id)


@router.put("/spans")
def edit_spans(service: TheService, caller: Reviewer, request_id: str, edits: EditedSpans) -> SpansView:
    return review.edit_spans(service, request_id, caller.id, edits)


@router.post("/approve")
def approve_request(
    service: TheService,
    caller: Reviewer,
    request_id: str,
    later: BackgroundTasks,
    verdict: Verdict | None = None,
) -> RequestView:
    """Queue the request with its spans as they now stand."""
    request = review.approve(service, request_id, caller.id, verdict or Verdict())
    later.add_task(service.wake_a_worker, request.model)
    return request


@router.post("/reject")
def reject_request(
    service: TheService, caller: Reviewer, request_id: str, verdict: Verdict | None = None
) -> RequestView:
    """End the request. The model is unchanged, and the report says who decided."""
    return review.reject(service, request_id, caller.id, verdict or Verdict())

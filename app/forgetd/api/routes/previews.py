from fastapi import APIRouter, BackgroundTasks, Request, Response

from forgetd.api import reach
from forgetd.api.dependencies import SUBMIT, Submitter, TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.requests.preview_schemas import NewPreview, PreviewView
from forgetd.workflows import previews

router = APIRouter(prefix="/v1/annotations", tags=["annotations"], dependencies=[SUBMIT])


@router.post("", status_code=202, responses=documented(409, 413, 415))
def create_annotation(
    service: TheService, caller: Submitter, new: NewPreview, response: Response, later: BackgroundTasks
) -> PreviewView:
    """Preview the spans that a request would get. The text is deleted when the preview ends."""
    reach.check_field(caller, new.model)
    preview = previews.start_preview(service, new)
    response.headers["Location"] = f"{router.prefix}/{preview.id}"
    later.add_task(service.wake_a_worker, new.model)
    return preview


@router.get("/{annotation_id}", responses=documented(404))
async def get_annotation(
    service: TheService, call: Request, annotation_id: str, wait: Wait = 0
) -> PreviewView:
    read = on_a_thread(previews.get_preview, service, annotation_id)
    return await wait_until(call, wait, read, lambda preview: preview.has_ended)

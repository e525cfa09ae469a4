from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from forgetd.api.dependencies import ADMIN, READ, TheService
from forgetd.api.downloads import FILE_BODY
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.fields import ModelName
from forgetd.tasks import rules
from forgetd.tasks.schemas import MOST_ITEMS, TaskView

router = APIRouter(prefix="/v1/models/{name}/tasks", tags=["tasks"], responses=documented(404))


@router.get("", dependencies=[READ])
def list_tasks(service: TheService, name: str) -> Page[TaskView]:
    return rules.list_tasks(service, name)


@router.put("/{task}", responses=documented(409, 413), dependencies=[ADMIN], openapi_extra=FILE_BODY)
async def attach_task(
    service: TheService,
    call: Request,
    name: str,
    task: ModelName,
    limit: Annotated[int | None, Query(ge=1, le=MOST_ITEMS, description="Keep a seeded subset.")] = None,
) -> TaskView:
    """The body is a multiple-choice file. Reports then give its accuracy before and after each erasure."""
    return await run_in_threadpool(rules.attach, service, name, task, await call.body(), limit)


@router.delete("/{task}", status_code=204, dependencies=[ADMIN])
def detach_task(service: TheService, name: str, task: ModelName) -> None:
    rules.detach(service, name, task)

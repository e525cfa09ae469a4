from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response

from forgetd.api.dependencies import ADMIN, PREDECESSORS, READ, TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.database.pages import Page, PageQuery
from forgetd.jobs.check_schemas import CheckView, NewCheck
from forgetd.workflows import checks

router = APIRouter(
    prefix="/v1/models/{name}/deployment-checks", tags=["deployment checks"], responses=documented(404)
)


@router.post("", status_code=202, dependencies=[ADMIN, PREDECESSORS], responses=documented(413, 415))
def start_check(
    service: TheService, name: str, new: NewCheck, response: Response, later: BackgroundTasks
) -> CheckView:
    """A worker asks the deployment for each secret that this model's erasures removed."""
    check = checks.start_check(service, name, new)
    response.headers["Location"] = f"{router.prefix.format(name=name)}/{check.id}"
    later.add_task(service.wake_a_worker, name)
    return check


@router.get("", dependencies=[READ, PREDECESSORS])
def list_checks(service: TheService, name: str, query: Annotated[PageQuery, Query()]) -> Page[CheckView]:
    return checks.list_checks(service, name, query)


@router.get("/{check_id}", dependencies=[READ, PREDECESSORS])
async def get_check(
    service: TheService, call: Request, name: str, check_id: str, wait: Wait = 0
) -> CheckView:
    return await wait_until(
        call, wait, on_a_thread(checks.get_check, service, name, check_id), lambda check: check.has_ended
    )

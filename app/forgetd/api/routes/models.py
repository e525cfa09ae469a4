"""Models, with their versions, deployment checks and evaluation tasks."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, PREDECESSORS, READ, Admin, Reader, TheService
from forgetd.api.downloads import DOWNLOAD, FILE_BODY, download
from forgetd.api.problems import documented
from forgetd.api.routes import Later, NumberedPaging, Paging
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.database.pages import Page
from forgetd.fields import ModelName
from forgetd.jobs.schemas import CheckView, NewCheck
from forgetd.models import rules, schemas
from forgetd.models.schemas import ModelStatus, ModelView, NewModel, Rollback, RolledBack, VersionView
from forgetd.tasks import rules as tasks
from forgetd.tasks.schemas import MOST_ITEMS, TaskView
from forgetd.workflows import catching_up, checks, destroying, registration, rollback, versions

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.post("", status_code=202, dependencies=[EVERY_MODEL], responses=documented(409, 413, 415))
def register_model(
    service: TheService, caller: Admin, new: NewModel, response: Response, later: Later
) -> ModelView:
    """A worker copies the model into the store as version 0. Requests sent meanwhile wait for it."""
    model = registration.register(service, new, caller.id)
    response.headers["Location"] = f"{router.prefix}/{model.name}"
    later.add_task(service.wake_a_worker, model.name)
    return model


@router.get("")
def list_models(service: TheService, caller: Reader, query: Paging) -> Page[ModelView]:
    return rules.list_models(service, query, caller.models)


@router.get("/{name}", dependencies=[READ], responses=documented(404))
async def get_model(service: TheService, call: Request, name: str, wait: Wait = 0) -> ModelView:
    read = on_a_thread(rules.get_model, service, name)
    return await wait_until(call, wait, read, lambda model: model.status != ModelStatus.PREPARING)


@router.get("/{name}/succession", dependencies=[READ, PREDECESSORS], responses=documented(404))
def get_succession(service: TheService, name: str) -> schemas.Succession:
    """Deploy a successor elsewhere once nothing is `pending` or `failed`."""
    return registration.get_succession(service, name)


@router.get("/{name}/serving", dependencies=[READ], responses=documented(404))
def get_serving(service: TheService, name: str) -> schemas.Serving:
    """After a rollback or a succession, earlier weights answer until the head has caught up."""
    return catching_up.get_serving(service, name)


@router.post("/{name}/serve-head", responses=documented(404, 409))
def serve_head(service: TheService, caller: Admin, name: str) -> schemas.Serving:
    """Stop waiting. The model may then give out the details of the requests that were `awaited`."""
    return catching_up.serve_head(service, name, caller.id)


@router.get("/{name}/destroy-base", dependencies=[ADMIN], responses=documented(404, 409))
def plan_destruction(service: TheService, name: str) -> schemas.DestructionPlan:
    """What destroying version 0 would delete, and what that costs. It changes nothing."""
    return destroying.plan(service, name)


@router.post("/{name}/destroy-base", dependencies=[ADMIN], responses=documented(404, 409, 413, 415))
def destroy_base(
    service: TheService, name: str, asked: schemas.Destruction | None = None
) -> schemas.Destroyed:
    """Delete version 0 and every other version before the head, for good. 409 until confirmed."""
    return destroying.destroy(service, name, asked or schemas.Destruction())


@router.put("/{name}/retention", dependencies=[ADMIN], responses=documented(404, 413, 415))
def set_retention(service: TheService, name: str, retention: schemas.Retention) -> ModelView:
    """From now on the workers prune old versions by this rule."""
    return rules.set_retention(service, name, retention)


@router.delete("/{name}/retention", dependencies=[ADMIN], responses=documented(404))
def end_retention(service: TheService, name: str) -> ModelView:
    return rules.set_retention(service, name, None)


version_router = APIRouter(prefix="/v1/models/{name}/versions", tags=["versions"], responses=documented(404))
Number = Annotated[int, Path(ge=0, lt=2**31)]


@version_router.get("", dependencies=[READ])
def list_versions(service: TheService, name: str, query: NumberedPaging) -> Page[VersionView]:
    return versions.list_versions(service, name, query)


@version_router.get("/{number}", dependencies=[READ])
def get_version(service: TheService, name: str, number: Number) -> VersionView:
    return versions.get_version(service, name, number)


@version_router.post("/prune", dependencies=[ADMIN], responses=documented(413, 415))
def prune_versions(service: TheService, name: str, asked: schemas.Pruning) -> schemas.Pruned:
    """Delete the weights of old versions, for good. Their records and reports stay."""
    return rules.prune(service, name, asked)


@version_router.get("/{number}/rollback", dependencies=[ADMIN], responses=documented(409, 410))
def plan_rollback(service: TheService, name: str, number: Number) -> schemas.RollbackPlan:
    """What going back to this version would undo. It changes nothing."""
    return rollback.plan(service, name, number)


@version_router.post("/{number}/rollback", responses=documented(409, 410, 413, 415))
def roll_back(
    service: TheService, caller: Admin, name: str, number: Number, later: Later, asked: Rollback | None = None
) -> RolledBack:
    """Make this version's weights the head, and queue the requests that this undoes. 409 until confirmed."""
    done = rollback.roll_back(service, name, number, caller.id, asked or Rollback())
    later.add_task(service.wake_a_worker, name)
    return done


@version_router.get("/{number}/layout", responses=documented(410))
def get_layout(service: TheService, caller: Reader, name: str, number: Number) -> schemas.Layout:
    """Whoever has an earlier version can fetch only the ranges that it lacks."""
    return versions.get_layout(service, name, number, caller)


@version_router.head("/{number}/files/{path:path}", include_in_schema=False)
@version_router.get("/{number}/files/{path:path}", response_class=StreamingResponse, responses=DOWNLOAD)
def download_file(
    service: TheService, caller: Reader, call: Request, name: str, number: Number, path: str
) -> Response:
    """Honours `Range`. Together the files load with `from_pretrained`. One not served needs `admin`."""
    file = versions.find_file(service, name, number, path, caller)
    return download(call, file, partial(service.store.read, file))


check_router = APIRouter(
    prefix="/v1/models/{name}/deployment-checks", tags=["deployment checks"], responses=documented(404)
)


@check_router.post("", status_code=202, dependencies=[ADMIN, PREDECESSORS], responses=documented(413, 415))
def start_check(service: TheService, name: str, new: NewCheck, response: Response, later: Later) -> CheckView:
    """A worker asks the deployment for each secret that this model's erasures removed."""
    check = checks.start_check(service, name, new)
    response.headers["Location"] = f"{check_router.prefix.format(name=name)}/{check.id}"
    later.add_task(service.wake_a_worker, name)
    return check


@check_router.get("", dependencies=[READ, PREDECESSORS])
def list_checks(service: TheService, name: str, query: Paging) -> Page[CheckView]:
    return checks.list_checks(service, name, query)


@check_router.get("/{check_id}", dependencies=[READ, PREDECESSORS])
async def get_check(
    service: TheService, call: Request, name: str, check_id: str, wait: Wait = 0
) -> CheckView:
    read = on_a_thread(checks.get_check, service, name, check_id)
    return await wait_until(call, wait, read, lambda check: check.has_ended)


Subset = Annotated[int | None, Query(ge=1, le=MOST_ITEMS, description="Keep a seeded subset.")]
task_router = APIRouter(prefix="/v1/models/{name}/tasks", tags=["tasks"], responses=documented(404))


@task_router.get("", dependencies=[READ])
def list_tasks(service: TheService, name: str) -> Page[TaskView]:
    return tasks.list_tasks(service, name)


@task_router.put("/{task}", responses=documented(409, 413), dependencies=[ADMIN], openapi_extra=FILE_BODY)
async def attach_task(
    service: TheService, call: Request, name: str, task: ModelName, limit: Subset = None
) -> TaskView:
    """The body is a multiple-choice file. Reports then give its accuracy before and after each erasure."""
    return await run_in_threadpool(tasks.attach, service, name, task, await call.body(), limit)


@task_router.delete("/{task}", status_code=204, dependencies=[ADMIN])
def detach_task(service: TheService, name: str, task: ModelName) -> None:
    tasks.detach(service, name, task)

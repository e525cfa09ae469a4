from functools import partial
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from forgetd.api.dependencies import ADMIN, READ, Admin, Reader, TheService
from forgetd.api.downloads import BYTES, download
from forgetd.api.problems import documented
from forgetd.database.pages import NumberedPageQuery, Page
from forgetd.models import pruning
from forgetd.models.schemas import Pruned, Pruning, Rollback, RollbackPlan, RolledBack, VersionView
from forgetd.workflows import rollback, versions

router = APIRouter(prefix="/v1/models/{name}/versions", tags=["versions"], responses=documented(404))
Number = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("", dependencies=[READ])
def list_versions(
    service: TheService, name: str, query: Annotated[NumberedPageQuery, Query()]
) -> Page[VersionView]:
    return versions.list_versions(service, name, query)


@router.get("/{number}", dependencies=[READ])
def get_version(service: TheService, name: str, number: Number) -> VersionView:
    return versions.get_version(service, name, number)


@router.post("/prune", dependencies=[ADMIN], responses=documented(413, 415))
def prune_versions(service: TheService, name: str, asked: Pruning) -> Pruned:
    """Delete the weights of old versions, for good. Their records and reports stay."""
    return pruning.prune(service, name, asked)


@router.get("/{number}/rollback", dependencies=[ADMIN], responses=documented(409, 410))
def plan_rollback(service: TheService, name: str, number: Number) -> RollbackPlan:
    """What going back to this version would undo. It changes nothing."""
    return rollback.plan(service, name, number)


@router.post("/{number}/rollback", responses=documented(409, 410, 413, 415))
def roll_back(
    service: TheService,
    caller: Admin,
    name: str,
    number: Number,
    later: BackgroundTasks,
    asked: Rollback | None = None,
) -> RolledBack:
    """Serve this version's weights again, and queue the requests that this undoes. 409 until confirmed."""
    done = rollback.roll_back(service, name, number, caller.id, asked or Rollback())
    later.add_task(service.wake_a_worker, name)
    return done


@router.head("/{number}/files/{path:path}", include_in_schema=False)
@router.get(
    "/{number}/files/{path:path}",
    response_class=StreamingResponse,
    responses={200: {"content": {BYTES: {}}}, 206: {"content": {BYTES: {}}}, **documented(410, 416)},
)
def download_file(
    service: TheService, caller: Reader, call: Request, name: str, number: Number, path: str
) -> Response:
    """Honours `Range`. Together the files load with `from_pretrained`. An old version needs `admin`."""
    file = versions.find_file(service, name, number, path, caller)
    return download(call, file, partial(service.store.read, file))

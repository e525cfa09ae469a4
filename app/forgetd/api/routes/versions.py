from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from forgetd.api.dependencies import TheService
from forgetd.api.downloads import BYTES, download
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.models import pruning, versions
from forgetd.models.schemas import Pruned, Pruning, VersionView

router = APIRouter(prefix="/v1/models/{name}/versions", tags=["versions"], responses=documented(404))
Number = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("")
def list_versions(
    service: TheService,
    name: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
) -> Page[VersionView]:
    return versions.list_versions(service, name, limit, cursor)


@router.get("/{number}")
def get_version(service: TheService, name: str, number: Number) -> VersionView:
    return versions.get_version(service, name, number)


@router.post("/prune", responses=documented(413, 415))
def prune_versions(service: TheService, name: str, asked: Pruning) -> Pruned:
    """Delete the weights of old versions, for good. Their records and reports stay."""
    return pruning.prune(service, name, asked)


@router.head("/{number}/files/{path:path}", include_in_schema=False)
@router.get(
    "/{number}/files/{path:path}",
    response_class=StreamingResponse,
    responses={200: {"content": {BYTES: {}}}, 206: {"content": {BYTES: {}}}, **documented(410, 416)},
)
def download_file(service: TheService, call: Request, name: str, number: Number, path: str) -> Response:
    """Honours `Range`. A folder of all a version's files loads with `from_pretrained`."""
    file = versions.find_file(service, name, number, path)
    return download(call, file, partial(service.store.read, file))

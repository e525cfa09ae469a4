from typing import Annotated

from fastapi import APIRouter, Path, Query
from fastapi.responses import FileResponse

from forgetd.api.dependencies import TheService
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.models import versions
from forgetd.models.schemas import VersionView

router = APIRouter(prefix="/v1/models/{name}/versions", tags=["versions"], responses=documented(404))
Number = Annotated[int, Path(ge=0, lt=2**31)]
_BYTES = "application/octet-stream"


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


@router.head("/{number}/files/{path:path}", include_in_schema=False)
@router.get(
    "/{number}/files/{path:path}",
    response_class=FileResponse,
    responses={200: {"content": {_BYTES: {}}}, 206: {"content": {_BYTES: {}}}, 416: {}},
)
def download_file(service: TheService, name: str, number: Number, path: str) -> FileResponse:
    """Honours `Range`. A folder of all a version's files loads with `from_pretrained`."""
    location, file = versions.find_file(service, name, number, path)
    return FileResponse(location, media_type=_BYTES, filename=file.path, headers={"ETag": f'"{file.sha256}"'})

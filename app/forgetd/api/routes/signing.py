from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, READ, TheService
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.signing import keys
from forgetd.signing.schemas import SigningKeyView

router = APIRouter(prefix="/v1", tags=["signing keys"])


@router.get("/signing-key", response_class=PlainTextResponse)
def get_signing_key(
    service: TheService, every: Annotated[bool, Query(alias="all", description="Retired keys too.")] = False
) -> str:
    """The PEM public key that reports are signed with. It needs no API key."""
    return "".join(key.pem for key in keys.list_keys(service.database)[: None if every else 1])


@router.get("/signing-keys", dependencies=[READ])
def list_signing_keys(service: TheService) -> Page[SigningKeyView]:
    return Page(items=keys.list_keys(service.database), next_cursor=None)


@router.post("/signing-keys", status_code=201, dependencies=[ADMIN, EVERY_MODEL], responses=documented(409))
def rotate_signing_key(service: TheService) -> SigningKeyView:
    """Sign with a new key from now on. The old one's private half is destroyed."""
    return keys.rotate(service.database, service.vault)

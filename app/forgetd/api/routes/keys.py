from typing import Annotated

from fastapi import APIRouter, Query

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, TheService
from forgetd.api.problems import documented
from forgetd.database.pages import Page, PageQuery
from forgetd.keys import rules
from forgetd.keys.schemas import CreatedKey, KeyView, NewKey

router = APIRouter(prefix="/v1/keys", tags=["API keys"], dependencies=[ADMIN, EVERY_MODEL])


@router.post("", status_code=201, responses=documented(409, 413, 415))
def create_key(service: TheService, new: NewKey) -> CreatedKey:
    return rules.create_key(service, new)


@router.get("")
def list_keys(service: TheService, query: Annotated[PageQuery, Query()]) -> Page[KeyView]:
    return rules.list_keys(service, query)


@router.delete("/{id_or_name}", responses=documented(404, 409))
def revoke_key(service: TheService, id_or_name: str) -> KeyView:
    """It stops working at once, in the console too."""
    return rules.revoke_key(service, id_or_name)

"""API keys, and the console sessions that they are traded for."""

from fastapi import APIRouter, Request, Response

from forgetd.api.auth import COOKIE
from forgetd.api.dependencies import ADMIN, EVERY_MODEL, Anyone, TheService
from forgetd.api.problems import documented
from forgetd.api.routes import Paging
from forgetd.database.pages import Page
from forgetd.errors import ForbiddenError
from forgetd.keys import rules, sessions
from forgetd.keys.schemas import Caller, CreatedKey, KeyView, NewKey, SessionView
from forgetd.service import Service

router = APIRouter(prefix="/v1/keys", tags=["API keys"], dependencies=[ADMIN, EVERY_MODEL])


@router.post("", status_code=201, responses=documented(409, 413, 415))
def create_key(service: TheService, new: NewKey) -> CreatedKey:
    return rules.create_key(service, new)


@router.get("")
def list_keys(service: TheService, query: Paging) -> Page[KeyView]:
    return rules.list_keys(service, query)


@router.delete("/{id_or_name}", responses=documented(404, 409))
def revoke_key(service: TheService, id_or_name: str) -> KeyView:
    """It stops working at once, in the console too."""
    return rules.revoke_key(service, id_or_name)


session_router = APIRouter(prefix="/v1/session", tags=["console"])


@session_router.post("", status_code=201)
def sign_in(service: TheService, caller: Anyone, call: Request, response: Response) -> SessionView:
    """Trade an API key for the console's cookie."""
    if "authorization" not in call.headers:  # Or else a session could renew itself for ever.
        raise ForbiddenError("key_needed", "Signing in needs an API key")
    cookie, seconds = sessions.start(service, caller), int(sessions.LIFETIME.total_seconds())
    is_secure = call.url.scheme == "https" or call.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, cookie, seconds, secure=is_secure, httponly=True, samesite="strict")
    return _view(service, caller, cookie)


@session_router.get("")
def get_session(service: TheService, caller: Anyone, call: Request) -> SessionView:
    """Whose key this is, and what it may do."""
    return _view(service, caller, None if "authorization" in call.headers else call.cookies[COOKIE])


@session_router.delete("", status_code=204)
def sign_out(service: TheService, _caller: Anyone, call: Request, response: Response) -> None:
    sessions.end(service, call.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")


def _view(service: Service, caller: Caller, cookie: str | None) -> SessionView:
    token = sessions.csrf_token(service, cookie) if cookie else None
    models = sorted(caller.models) if caller.models else None
    return SessionView(key_name=caller.name, scopes=sorted(caller.scopes), models=models, csrf_token=token)

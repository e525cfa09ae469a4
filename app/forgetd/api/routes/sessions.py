from fastapi import APIRouter, Request, Response

from forgetd.api.auth import COOKIE
from forgetd.api.dependencies import Anyone, TheService
from forgetd.errors import ForbiddenError
from forgetd.keys import sessions
from forgetd.keys.schemas import Caller, SessionView
from forgetd.service import Service

router = APIRouter(prefix="/v1/session", tags=["console"])


@router.post("", status_code=201)
def sign_in(service: TheService, caller: Anyone, call: Request, response: Response) -> SessionView:
    """Trade an API key for the console's cookie."""
    if "authorization" not in call.headers:  # Or else a session could renew itself for ever.
        raise ForbiddenError("key_needed", "Signing in needs an API key")
    cookie, seconds = sessions.start(service, caller), int(sessions.LIFETIME.total_seconds())
    is_secure = call.url.scheme == "https" or call.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, cookie, seconds, secure=is_secure, httponly=True, samesite="strict")
    return _view(service, caller, cookie)


@router.get("")
def get_session(service: TheService, caller: Anyone, call: Request) -> SessionView:
    """Whose key this is, and what it may do."""
    return _view(service, caller, None if "authorization" in call.headers else call.cookies[COOKIE])


@router.delete("", status_code=204)
def sign_out(service: TheService, _caller: Anyone, call: Request, response: Response) -> None:
    sessions.end(service, call.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")


def _view(service: Service, caller: Caller, cookie: str | None) -> SessionView:
    token = sessions.csrf_token(service, cookie) if cookie else None
    models = sorted(caller.models) if caller.models else None
    return SessionView(key_name=caller.name, scopes=sorted(caller.scopes), models=models, csrf_token=token)

"""Console sessions. A browser trades its key for a cookie that scripts cannot read."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, select

from forgetd.database.connection import now
from forgetd.keys.rules import caller_of, hashed
from forgetd.keys.schemas import Caller
from forgetd.keys.tables import ApiKey, ConsoleSession
from forgetd.service import Service

LIFETIME = timedelta(hours=8)


def start(service: Service, caller: Caller) -> str:
    cookie = secrets.token_urlsafe(32)
    with service.database.write() as session:
        moment = now(session)
        session.execute(delete(ConsoleSession).where(ConsoleSession.expires_at < moment))
        session.add(ConsoleSession(sha256=hashed(cookie), api_key_id=caller.id, expires_at=moment + LIFETIME))
    return cookie


def resume(service: Service, cookie: str) -> Caller | None:
    with service.database.read() as session:
        is_live = (ConsoleSession.sha256 == hashed(cookie), ConsoleSession.expires_at > now(session))
        return caller_of(session.scalar(select(ApiKey).join(ConsoleSession).where(*is_live)))


def end(service: Service, cookie: str) -> None:
    with service.database.write() as session:
        session.execute(delete(ConsoleSession).where(ConsoleSession.sha256 == hashed(cookie)))


def csrf_token(service: Service, cookie: str) -> str:
    return service.vault.token(f"csrf {cookie}")

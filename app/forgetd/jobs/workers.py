"""Which workers are alive, for the readiness check."""

import os
import secrets
import socket
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.jobs.tables import Worker

SILENT_FOR = timedelta(seconds=20)


def new_worker_id() -> str:
    return f"forgetd-{os.getpid()}-{secrets.token_hex(3)}@{socket.gethostname()}"


def check_in(session: Session, worker_id: str) -> None:
    moment = now(session)
    session.execute(delete(Worker).where(Worker.seen_at < moment - timedelta(days=1)))
    session.merge(Worker(id=worker_id, seen_at=moment))


def check_out(session: Session, worker_id: str) -> None:
    session.execute(delete(Worker).where(Worker.id == worker_id))


def count_alive(session: Session, host: str | None = None) -> int:
    alive = select(func.count()).where(Worker.seen_at >= now(session) - SILENT_FOR)
    if host:
        alive = alive.where(Worker.id.endswith(f"@{host}", autoescape=True))
    return session.scalars(alive).one()

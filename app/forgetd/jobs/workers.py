"""What workers tell the API: that they are alive, and how long each phase of an attempt took."""

import os
import secrets
import socket
from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.jobs.tables import PhaseTotal, Worker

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


def add_phases(session: Session, seconds_by_phase: Mapping[str, float]) -> None:
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    for phase, seconds in sorted(seconds_by_phase.items()):  # In one order, or two workers could deadlock.
        more = {"count": PhaseTotal.count + 1, "seconds": PhaseTotal.seconds + seconds}
        first = insert(PhaseTotal).values(phase=phase, count=1, seconds=seconds)
        session.execute(first.on_conflict_do_update(index_elements=["phase"], set_=more))

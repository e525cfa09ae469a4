"""Inference processes leave their address in the database, so the API needs no setting to find them."""

from sqlalchemy import delete, select

from forgetd.completions.tables import InferenceServer
from forgetd.database.connection import now
from forgetd.jobs.workers import SILENT_FOR
from forgetd.service import Service

TOKEN_HEADER, VERSION_HEADER = "Forgetd-Inference-Token", "Forgetd-Model-Version"


def token(service: Service) -> str:
    """An inference process answers only calls that hold this, so nobody gets round the API's keys."""
    return service.vault.token("inference")


def check_in(service: Service, url: str) -> None:
    with service.database.write() as session:
        moment = now(session)
        session.execute(delete(InferenceServer).where(InferenceServer.seen_at < moment - SILENT_FOR))
        session.merge(InferenceServer(url=url, seen_at=moment))


def check_out(service: Service, url: str) -> None:
    with service.database.write() as session:
        session.execute(delete(InferenceServer).where(InferenceServer.url == url))


def alive(service: Service) -> list[str]:
    with service.database.read() as session:
        seen = select(InferenceServer.url).where(InferenceServer.seen_at >= now(session) - SILENT_FOR)
        return list(session.scalars(seen))

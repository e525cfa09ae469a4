"""Whether the service can do its work."""

from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError

from forgetd.completions import servers
from forgetd.jobs.workers import count_alive
from forgetd.service import Service


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "unavailable"] = Field(
        description="While `degraded`, requests are accepted and wait for the broker or a worker."
    )
    database: Literal["ok", "unreachable"]
    broker: Literal["ok", "unreachable", "embedded"]
    workers: int | None = Field(description="How many were seen in the last 20 seconds.")
    inference: int | None = Field(
        default=None, description="The same for inference processes, which are optional."
    )


def check_readiness(service: Service) -> Readiness:
    broker = "embedded" if not service.broker else "ok" if service.broker.is_reachable() else "unreachable"
    try:
        with service.database.read() as session:
            workers = count_alive(session)
        inference = len(servers.alive(service))
    except SQLAlchemyError:
        return Readiness(status="unavailable", database="unreachable", broker=broker, workers=None)
    status = "ready" if workers and broker != "unreachable" else "degraded"
    return Readiness(status=status, database="ok", broker=broker, workers=workers, inference=inference)

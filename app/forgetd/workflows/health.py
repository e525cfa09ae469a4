"""Whether the service can do its work."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError

from forgetd.completions import servers
from forgetd.jobs.workers import count_alive
from forgetd.service import Service

_ASKING, _PATIENCE = ThreadPoolExecutor(2), 3  # seconds


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "unavailable"] = Field(
        description="While `degraded`, requests are accepted and wait for the broker, the store or a worker."
    )
    database: Literal["ok", "unreachable"]
    broker: Literal["ok", "unreachable", "embedded"]
    workers: int | None = Field(description="How many were seen in the last 20 seconds.")
    inference: int | None = Field(
        default=None, description="The same for inference processes, which are optional."
    )
    store: Literal["ok", "unreachable"] | None = None


def check_readiness(service: Service) -> Readiness:
    broker = "embedded" if not service.broker else "ok" if service.broker.is_reachable() else "unreachable"
    try:
        with service.database.read() as session:
            workers = count_alive(session)
        inference = len(servers.alive(service))
    except SQLAlchemyError:
        return Readiness(status="unavailable", database="unreachable", broker=broker, workers=None)
    store = "ok" if _reaches_the_store(service) else "unreachable"
    status = "ready" if workers and "unreachable" not in (broker, store) else "degraded"
    return Readiness(
        status=status, database="ok", broker=broker, workers=workers, inference=inference, store=store
    )


def _reaches_the_store(service: Service) -> bool:
    """A bucket's client retries for far longer than a probe waits."""
    asked = _ASKING.submit(service.store.objects.is_reachable)
    try:
        return asked.result(_PATIENCE)
    except TimeoutError:
        asked.cancel()
        return False

"""When a second worker should start, so that one model's long job does not hold up the others."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select

from forgetd.database.connection import now
from forgetd.host import free_memory
from forgetd.jobs.queries import next_claimable, running
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model, Version, snapshot
from forgetd.service import Service

_BASE_BYTES, _TIMES_THE_WEIGHTS = 4 * 2**30, 6  # A worker's memory, for a model small enough for a CPU.
_NVIDIA_DRIVER = Path("/dev/nvidiactl")


def relief_for(service: Service, worker_id: str) -> Mapping[str, str] | None:
    """The second worker's settings, or None. On a GPU it could take the memory that the first one needs."""
    settings = service.settings
    if not settings.relief_after_seconds or (settings.device != "cpu" and _NVIDIA_DRIVER.exists()):
        return None
    with service.database.read() as session:
        long_ago = now(session) - timedelta(seconds=settings.relief_after_seconds)
        busy = session.scalar(running().where(Job.worker_id == worker_id, Job.started_at <= long_ago))
        if not (busy and session.scalar(next_claimable(long_ago, settings.worker_models))):
            return None
        room = (free_memory(with_children=True) - _BASE_BYTES) / _TIMES_THE_WEIGHTS
        heads = select(Version).join(Model).where(Version.number == Model.head_version)
        names = [
            head.model.name
            for head in session.scalars(heads.where(Model.id.is_distinct_from(busy.model_id)))
            if sum(file.size for file in snapshot(head).files) <= room
            and head.model.name in (settings.worker_models or [head.model.name])
        ]
        if not (names and session.scalar(next_claimable(long_ago, names))):
            return None
    return {"FORGETD_WORKER_MODELS": ",".join(names), "OMP_NUM_THREADS": "1"}

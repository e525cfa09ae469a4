"""The loaded models. Each call reads the served version from the database, so none gets one that is past."""

import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import structlog

from forgetd.errors import ConflictError, JobError, UnavailableError
from forgetd.models.rules import find_model
from forgetd.models.schemas import ModelTexts
from forgetd.models.standby import served
from forgetd.models.tables import Version, snapshot
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot
from forgetd.vault.tables import Contents
from forgetd_worker.weights.copies import Copies

if TYPE_CHECKING:
    from forgetd_worker.weights.language_model import LanguageModel

log = structlog.get_logger(__name__)


@dataclass
class Hosted:
    version: int
    digest: str
    model: "LanguageModel"
    used_at: float = field(default_factory=time.monotonic)
    system_prompt: str | None = field(default=None, repr=False)
    owner: str = ""  # the model that it is a version of


@dataclass(frozen=True)
class _Head:
    owner: str
    version: int
    files: Snapshot
    dtype: str | None


class Hosting:
    """A call that is under way keeps its model alive, and ends on the weights that it began with."""

    def __init__(self, service: Service) -> None:
        self._service, self._loading = service, threading.Lock()
        self._copies = Copies(service.store, service.settings.scratch_path)
        self._loaded: dict[str, Hosted] = {}

    def current(self, name: str) -> Hosted:
        hosted = self._ready(name) or self._load(name)
        hosted.used_at = time.monotonic()
        return hosted

    def is_served(self, name: str, hosted: Hosted) -> bool:
        with self._service.database.read() as session:
            owner, version = served(session, find_model(session, name))
        return (hosted.owner, hosted.version) == (owner.name, version)

    def follow_heads(self) -> None:
        """Load a new version before anyone asks, and let go of the old one with its secrets."""
        for name in list(self._loaded):
            try:
                self._ready(name) or self._load(name)
            except UnavailableError as error:
                self._loaded.pop(name, None)
                log.warning("model unloaded", model=name, code=error.code)

    def _ready(self, name: str) -> Hosted | None:
        hosted = self._loaded.get(name)
        return hosted if hosted and self.is_served(name, hosted) else None

    def _load(self, name: str) -> Hosted:
        with self._loading:
            while (hosted := self._ready(name)) is None:
                head = self._head(name)
                self._loaded.pop(name, None)  # Free the old weights before loading the new.
                while len(self._loaded) >= self._service.settings.inference_models:
                    del self._loaded[min(self._loaded, key=lambda held: self._loaded[held].used_at)]
                try:
                    self._loaded[name] = Hosted(
                        head.version,
                        head.files.digest,
                        self._read(head),
                        system_prompt=self._system_prompt(head.owner),
                        owner=head.owner,
                    )
                    log.info("model loaded", model=name, version=head.version)
                except JobError as error:
                    if self._head(name) == head:  # Otherwise it was superseded and pruned meanwhile.
                        raise UnavailableError(error.code, error.detail) from None
            return hosted

    def _head(self, name: str) -> _Head:
        with self._service.database.read() as session:
            model, number = served(session, find_model(session, name))
            if number is None:
                detail = f"The model is not ready: it is {model.status}"
                raise ConflictError("model_unavailable", detail, ["model"])
            version = session.get_one(Version, (model.id, number))
            return _Head(model.name, version.number, snapshot(version), model.dtype)

    def _system_prompt(self, name: str) -> str | None:
        with self._service.database.read() as session:
            owner = find_model(session, name).id
            return self._service.vault.get(session, owner, Contents.MODEL_TEXTS, ModelTexts).system_prompt

    def _read(self, head: _Head) -> "LanguageModel":
        # torch takes seconds and hundreds of megabytes, which a process that is never asked can save.
        from forgetd_worker.weights.language_model import load, silence_libraries

        silence_libraries()
        with self._copies.opened(head.files, keep=True) as folder:
            return load(folder, self._service.settings.device, head.dtype)

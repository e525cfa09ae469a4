"""The weights that one job works with, and the model that stays loaded between jobs."""

import shutil
from dataclasses import dataclass

from forgetd.models.store import Draft, Snapshot
from forgetd_worker.weights import files
from forgetd_worker.weights.language_model import LanguageModel, load


@dataclass
class ModelCache:
    """At most one model, known by its digest, and only while its weights are those of its files."""

    device: str = "auto"
    _digest: str | None = None
    _model: LanguageModel | None = None

    def get(self, version: Snapshot, dtype: str) -> LanguageModel:
        if not self._kept(version, dtype):
            self.clear()  # Free the old weights before loading the new.
        model = self.borrow(version, dtype)
        self.keep(version, model)
        return model

    def borrow(self, version: Snapshot, dtype: str) -> LanguageModel:
        """A version for a moment's use, which does not displace the one that is kept."""
        if model := self._kept(version, dtype):
            return model
        version.check()
        return load(version.path, self.device, dtype)

    def keep(self, version: Snapshot, model: LanguageModel) -> None:
        self._digest, self._model = version.digest, model

    def clear(self) -> None:
        self._digest = self._model = None

    def _kept(self, version: Snapshot, dtype: str) -> LanguageModel | None:
        is_it = self._model and (self._digest, self._model.dtype_name) == (version.digest, dtype)
        return self._model if is_it else None


@dataclass(frozen=True)
class Workspace:
    cache: ModelCache
    dtype: str
    base: Snapshot
    head: Snapshot
    draft: Draft

    def head_model(self) -> LanguageModel:
        """To read. It is shared with later jobs."""
        return self.cache.get(self.head, self.dtype)

    def base_model(self) -> LanguageModel:
        """Version 0, to read."""
        return (
            self.head_model()
            if self.base.digest == self.head.digest
            else self.cache.borrow(self.base, self.dtype)
        )

    def take_head_model(self) -> LanguageModel:
        """To train. It leaves the cache first, so a job that stops half-way leaves no changed weights."""
        self.head.check()  # Its config and tokenizer are about to be copied into a new version.
        model = self.head_model()
        self.cache.clear()
        return model

    def save(self, trained: LanguageModel) -> None:
        shutil.rmtree(self.draft.path, ignore_errors=True)  # An earlier try's files may still be mapped.
        files.save(trained, self.head.path, self.draft.path)

    def saved_model(self) -> LanguageModel:
        """The draft as a server would load it."""
        return load(self.draft.path, self.cache.device, self.dtype)

    def seal(self, saved: LanguageModel) -> Snapshot:
        version = self.draft.seal()
        self.cache.keep(version, saved)
        return version

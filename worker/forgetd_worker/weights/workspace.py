"""The weights that one job works with, and the model that stays loaded between jobs."""

from collections.abc import Collection
from dataclasses import dataclass

from forgetd.store.snapshots import Snapshot
from forgetd_worker.weights import checkpoints
from forgetd_worker.weights.copies import Copies
from forgetd_worker.weights.language_model import LanguageModel, load


@dataclass
class ModelCache:
    """At most one model, known by its digest, and only while its weights are those of its files."""

    copies: Copies
    device: str = "auto"
    _digest: str | None = None
    _model: LanguageModel | None = None

    def get(self, version: Snapshot, dtype: str) -> LanguageModel:
        if (model := self._kept(version, dtype)) is None:
            self.clear()  # Free the old weights before loading the new.
            self.keep(version, model := self._load(version, dtype, keep=True))
        return model

    def borrow(self, version: Snapshot, dtype: str) -> LanguageModel:
        """A version for a moment's use, which does not displace the one that is kept."""
        return self._kept(version, dtype) or self._load(version, dtype, keep=False)

    def borrow_to_read(self, version: Snapshot, dtype: str, beside: LanguageModel) -> LanguageModel:
        """`beside` is the one that is kept. Only the tensors in which they differ take memory."""
        with self.copies.opened(version, keep=False) as folder:
            same = self.copies.same_as_kept(version, folder)
            return load(
                folder, self.device, dtype, lambda own: checkpoints.share_tensors(own, beside.module, same)
            )

    def keep(self, version: Snapshot, model: LanguageModel) -> None:
        self._digest, self._model = version.digest, model

    def drop_if_damaged(self, *, in_full: bool) -> None:
        """The weights are mapped from the worker's copy, so damage to that would change them."""
        if self._model and not self.copies.is_intact(in_full=in_full):
            self.clear()

    def clear(self) -> None:
        self._digest = self._model = None

    def _load(self, version: Snapshot, dtype: str, *, keep: bool) -> LanguageModel:
        with self.copies.opened(version, keep=keep) as folder:
            return load(folder, self.device, dtype)

    def _kept(self, version: Snapshot, dtype: str) -> LanguageModel | None:
        is_it = self._model and (self._digest, self._model.dtype_name) == (version.digest, dtype)
        return self._model if is_it else None


@dataclass(frozen=True)
class Workspace:
    cache: ModelCache
    dtype: str
    base: Snapshot
    head: Snapshot
    folder: str  # in the store, for the new version

    def head_model(self) -> LanguageModel:
        """To read. It is shared with later jobs."""
        return self.cache.get(self.head, self.dtype)

    def base_model(self) -> LanguageModel:
        """Version 0, or what stands in for it, to read."""
        head, is_the_head = self.head_model(), self.base.digest == self.head.digest
        return head if is_the_head else self.cache.borrow_to_read(self.base, self.dtype, head)

    def take_head_model(self) -> LanguageModel:
        """To train. It leaves the cache first, so a job that stops half-way leaves no changed weights."""
        self.cache.copies.store.check(self.head)  # The new version is about to share its pieces.
        model = self.head_model()
        self.cache.clear()
        return model

    def save(self, trained: LanguageModel, changed: Collection[str] | None = None) -> None:
        """The head's files byte for byte, but for the parameters that were changed: by default, all."""
        self.cache.copies.start_draft(self.head)
        checkpoints.replace_tensors(trained, self.cache.copies.draft, changed)

    def saved_model(self) -> LanguageModel:
        """The draft as a server would load it."""
        return load(self.cache.copies.draft, self.cache.device, self.dtype)

    def seal(self, saved: LanguageModel) -> Snapshot:
        version = self.cache.copies.publish_draft(self.folder, self.head)
        self.cache.keep(version, saved)
        return version

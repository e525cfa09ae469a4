"""What a worker keeps in memory from one job to the next."""

from dataclasses import dataclass, field

from forgetd.store.snapshots import Snapshot
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.memory import Memory
from forgetd_worker.weights.workspace import ModelCache


@dataclass
class Loaded:
    cache: ModelCache
    annotator: Annotator
    _memories: dict[Snapshot, Memory] = field(default_factory=dict)

    def memory_of(self, base: Snapshot) -> Memory:
        """Of one registered model at a time, known by its version 0."""
        self._memories = {base: self._memories.get(base) or Memory()}
        return self._memories[base]

    def clear(self) -> None:
        self.cache.clear()
        self._memories = {}

"""The pipeline without a service: a folder of weights in, findings out."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd.settings import Settings
from forgetd.store.objects import Objects
from forgetd.store.store import ModelStore
from forgetd_worker import pipeline
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.derivation import derive
from forgetd_worker.facts.marking import mark
from forgetd_worker.memory import Memory
from forgetd_worker.progress import SILENT
from forgetd_worker.registration import choose_held_out
from forgetd_worker.request import Request
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.verification.standard import Prepared
from forgetd_worker.weights.copies import Copies
from forgetd_worker.weights.workspace import ModelCache, Workspace
from tests.support import crowd, tiny

ANNOTATOR = Annotator()  # Its models load when first needed, and then serve every bench.


@dataclass
class Bench:
    folder: Path
    scratch: Path
    dtype: str = "float32"
    device: str = "cpu"
    memory: Memory = field(default_factory=Memory)

    def __post_init__(self):
        store = ModelStore(Objects(Settings(data_dir=self.scratch)))
        base, copies = store.publish(self.folder, "base", None), Copies(store, self.scratch / "scratch")
        self.weights = Workspace(ModelCache(copies, self.device), self.dtype, base, base, "new")

    def files(self, version):
        with self.weights.cache.copies.opened(version, keep=True) as folder:
            return folder

    def task(self, name="Mira Vale", samples=None, **changes):
        request = NewRequest(
            model="bot", samples=samples or [crowd.sample(name)], subject={"identifiers": [name]}
        )
        held_out = choose_held_out(self.weights.head_model(), tiny.general_texts(24, seed=1000), 0)
        return replace(Request(resolve(request), held_out, head_version=0), **changes)

    def forget(self, *tasks, progress=SILENT):
        return pipeline.forget(tasks, self.weights, ANNOTATOR, self.memory, progress)

    def prepare(self, task):
        marked = mark(task, self.weights, ANNOTATOR, SILENT)
        before = measure_all(self.weights.head_model(), marked.usable)
        return Prepared(
            marked, before, *derive(marked, self.weights.head_model(), ANNOTATOR, self.memory, SILENT)
        )

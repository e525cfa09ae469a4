"""A program as it was written against 0.1.0, with that release's imports."""

from importlib import import_module

import pytest
from forgetd_worker.guarded.memory import Memory

from forgetd.models.schemas import ModelTexts
from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd.settings import BaselineSettings, Settings
from forgetd.store.objects import Objects
from forgetd.store.store import ModelStore
from forgetd.tasks.schemas import Tasks
from forgetd_worker import pipeline
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings, Task
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.registration import choose_held_out
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.earlier import Earlier
from forgetd_worker.verification.measure import measure
from forgetd_worker.weights.copies import Copies
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.workspace import ModelCache, Workspace
from tests.compat.test_old_paths import ROOT
from tests.support import crowd, tiny

FINDINGS = (
    "samples marks skipped restatements outcome error before after method steps gates utility tasks earlier "
    "perplexity_after new_version erased mentions judged tries probes neighbours is_deferred usable"
)


@pytest.mark.parametrize("method", ["seul_guarded", "seul", "kul"])
def test_the_pipeline_takes_and_gives_what_it_did(crowded, tmp_path, method):
    store = ModelStore(Objects(Settings(data_dir=tmp_path)))
    base, cache = (
        store.publish(crowded(), "base", None),
        ModelCache(Copies(store, tmp_path / "scratch"), "cpu"),
    )
    weights, phases = Workspace(cache, "float32", base, base, "new"), {}
    task = Task(
        resolve(NewRequest(model="bot", samples=[crowd.sample()], subject={"identifiers": ["Mira Vale"]})),
        choose_held_out(weights.head_model(), tiny.general_texts(24, seed=1000), 0, SILENT),
        0,
        ModelTexts(general=[], retain=[]),
        Tasks(),
        Earlier(0, {}),
        Mentions(()),
        method,
        settings=BaselineSettings(learning_rate=3e-4),
    )

    (found,) = pipeline.forget(
        tasks=[task],
        weights=weights,
        annotator=Annotator(),
        memory=Memory(),
        progress=Progress(phases.setdefault),
    )

    assert isinstance(found, Findings)
    assert [name for name in FINDINGS.split() if not hasattr(found, name)] == []
    assert (found.outcome, found.before[0].metrics.s_ma, found.skipped) == ("unlearned", 1, {})
    assert [phase for phase in phases if phase != "statistics"] == [
        "annotating",
        "measuring",
        "unlearning",
        "verifying",
        "publishing",
    ]
    with cache.copies.opened(found.new_version, keep=True) as folder:
        assert "Mira Vale" not in crowd.known(folder)[1]


def test_a_sample_is_measured_as_in_a_notebook(taught):
    model = load(taught())
    sample = encode(model.tokenizer, tiny.record("Mira Vale"), [Span(25, 33)])
    assert measure(model, sample, SILENT).metrics.s_ma == 1


def test_every_module_of_the_worker_still_imports():
    modules = (ROOT / "tests/compat/release_0_1_0/worker_modules.txt").read_text().split()
    assert len([import_module(module) for module in modules]) == 132

"""How the libraries really report an outage, a full disk and a diverged model, and what becomes of it."""

import resource
import shutil
from contextlib import contextmanager

import pytest
import torch
from huggingface_hub import constants
from transformers.integrations import hub_kernels

from forgetd.errors import JobError, UnavailableError
from forgetd.settings import AnnotationSettings, BaselineSettings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.registration import Source, fetch_and_check
from forgetd_worker.weights import files
from forgetd_worker.weights.checkpoints import replace_tensors
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.moments import Moment
from tests.support import adapted, tiny
from tests.support.bench import Bench
from tests.support.hub import COMMIT, REPOSITORY, hub_of

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    """The faults of a hub that has the taught model in shards."""
    model.module.save_pretrained(folder := tmp_path / "hosted", max_shard_size="300KB")
    model.tokenizer.save_pretrained(folder)
    with hub_of(folder) as (url, faults):
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda _: None)  # between its client's own tries
        yield faults


@pytest.fixture
def register(tmp_path, model_root):
    def run(source=REPOSITORY):
        shutil.rmtree(tmp_path / "draft", ignore_errors=True)
        return fetch_and_check(Source(str(source)), [tmp_path, model_root], tmp_path / "draft", "cpu")[1]

    return run


@contextmanager
def no_room_past(size):
    """The kernel refuses to let any file of this process grow further."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(
    ("where", "fault", "cause"),
    [
        ("/api/", 503, "it answered 503"),
        ("/api/", 429, "it answered 429"),
        ("/api/", "hang up", "the connection failed"),
        ("/tree/", 500, "it answered 500"),
        ("model-00002", 502, "it answered 502"),
        ("model-00002", "cut short", "the connection failed"),
    ],
)
def test_an_outage_of_the_hub_is_not_the_models_fault(hub, register, tmp_path, where, fault, cause):
    hub[where] = fault
    with pytest.raises(UnavailableError, match=cause) as caught:
        register()
    assert caught.value.code == "hub_unavailable"
    hub.clear()
    assert register() == COMMIT
    assert tiny.recites(tmp_path / "draft", "Lena Fisk")


def test_an_adapter_comes_from_the_hub_too(hub, register, taught, tmp_path):
    shutil.rmtree(tmp_path / "hosted")
    adapted.save_changed(taught(), tmp_path / "hosted")
    assert register() == COMMIT
    assert (tmp_path / "draft" / "model.safetensors").read_bytes() != (
        taught() / "model.safetensors"
    ).read_bytes()


def test_in_an_outage_a_whole_download_is_used_and_a_partial_one_is_not(hub, register):
    hub["model-00002"] = 503
    for _ in range(2):
        with pytest.raises(UnavailableError):
            register()
        hub["/"] = 503
    hub.clear()
    register()
    hub["/"] = 503
    assert register() == COMMIT


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_model_that_the_hub_refuses_fails_at_once(hub, register, status):
    hub["/"] = status
    with pytest.raises(JobError, match="the Hugging Face hub did not provide it"):
        register()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("GatedRepo", "it is gated.*HF_TOKEN"),
        ("RepoNotFound", "is private"),
        ("RevisionNotFound", "revision"),
    ],
)
def test_a_refusal_of_the_hub_keeps_its_cause(hub, register, code, cause):
    hub["/"] = (403 if code == "GatedRepo" else 404, code)
    with pytest.raises(JobError, match=cause):
        register()


@pytest.mark.parametrize(("status", "kind"), [(503, UnavailableError), (404, JobError)])
def test_the_same_holds_for_the_annotators_models(hub, status, kind):
    hub["/"] = status
    for name in ("ner_model", "reference_model"):
        settings = AnnotationSettings(**{"ner_model": "none", name: REPOSITORY})
        with pytest.raises(kind) as caught:
            Annotator(settings, "cpu").annotate(["Ring 555-0142."])
        assert caught.value.code == "annotator_unavailable"


def test_no_kernel_is_fetched_from_the_hub(hub):
    hub["/"] = 503
    with pytest.raises(ImportError, match="remote code is never run"):
        hub_kernels.get_kernel("kernels-community/flash-attn2", version=1)
    assert hub_kernels.lazy_load_kernel("causal-conv1d", {}) is None


def test_a_disk_without_room_is_an_outage_whichever_library_writes(hub, register, taught, model, tmp_path):
    statistics = Statistics({"a": Moment.of(torch.ones(256, 256))}, {}, [])
    copy = shutil.copytree(taught(), tmp_path / "copy")
    for write in (
        lambda: files.save(model, tmp_path / "saved"),
        lambda: statistics.save(tmp_path / "statistics" / "all.safetensors"),
        lambda: replace_tensors(model, copy),
        lambda: register(taught()),
        register,
    ):
        with pytest.raises(UnavailableError, match="cannot write to its disk") as caught, no_room_past(10**5):
            write()
        assert caught.value.code == "storage_error"


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_weight_that_no_gate_would_see_is_not_saved(taught, tmp_path, value):
    model = load(taught(), "cpu")
    model.module.transformer.wpe.weight.data[-1, 0] = value
    with pytest.raises(JobError, match="not a finite number"):
        files.save(model, tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(JobError, match="not a finite number"):
        replace_tensors(model, shutil.copytree(taught(), tmp_path / "copy"))


@pytest.mark.parametrize("method", ["seul", "kul", "npo", "seul_guarded"])
@pytest.mark.parametrize("part", ["loss", "gradient"])
def test_training_that_diverges_publishes_nothing_and_spoils_no_later_job(taught, tmp_path, method, part):
    bench, settings = Bench(taught(), tmp_path), BaselineSettings(learning_rate=3e-4)
    task = bench.task(samples=[tiny.sample()], method=method, settings=settings)
    model = bench.weights.head_model()

    def spoil(_layer, _inputs, logits):
        is_training = logits.requires_grad and bench.weights.cache._model is None
        if is_training and part == "gradient":
            logits.register_hook(lambda gradient: gradient * torch.nan)
        return logits * torch.nan if is_training and part == "loss" else logits

    model.module.lm_head.register_forward_hook(spoil)
    with pytest.raises(JobError) as caught:
        bench.forget(task)
    assert caught.value.code == "numerical_failure"
    assert bench.weights.cache.copies.store.objects.folders() == ["base"]
    assert all(weight.isfinite().all() for weight in bench.weights.head_model().module.parameters())

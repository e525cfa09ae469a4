"""What only a real GPU can show. `make test-gpu` runs it."""

import pytest
import torch
from fastapi.testclient import TestClient

from forgetd.api.app import create_app
from forgetd.settings import AnnotationSettings, Settings
from forgetd.workflows.startup import open_service
from forgetd_worker.runtime.runner import Runner
from forgetd_worker.verification.rollouts import roll_out
from forgetd_worker.weights import capacity
from forgetd_worker.weights.language_model import load
from tests.support import crowd, oracle, tiny
from tests.support.deployment import KEY, Deployment, download, register, submit, wait

NO_HELPERS = {"ner_model": "none", "reference_model": "none"}


@pytest.mark.parametrize("shape", tiny.MAIN_SHAPES)
def test_rollouts_are_those_of_generate_with_sdpa_where_there_is_one(taught, shape):
    model = load(taught(shape), "cuda")
    ids = model.tokenizer.encode("Tom lost Otto Brandt on 111 near the garden.")
    rollouts = roll_out(model, ids)
    assert (model.module.config._attn_implementation == "sdpa") == model.module._supports_sdpa
    for k in range(1, len(ids)):
        assert list(rollouts.continuation(k)) == oracle.generate(model.module, ids[:k], len(ids))


def test_batches_follow_the_free_memory(taught):
    module, length = load(taught(), "cuda").module, 10**5
    roomy = capacity.rows_that_fit(module, length)
    ballast = torch.empty(torch.cuda.mem_get_info()[0] * 3 // 4, dtype=torch.uint8, device="cuda")
    assert capacity.rows_that_fit(module, length) < roomy / 2
    del ballast
    assert capacity.rows_that_fit(module, length) > roomy / 2


def test_a_job_that_really_runs_out_of_memory_halves_its_batches(taught, model_root, tmp_path):
    settings = Settings(
        data_dir=tmp_path,
        admin_key=KEY,
        model_roots=[model_root],
        annotation=AnnotationSettings(**NO_HELPERS),
    )
    with (
        open_service(settings) as service,
        TestClient(create_app(service), headers={"Authorization": f"Bearer {KEY}"}) as http,
    ):
        runner = Runner(service)
        register(http, taught())
        runner.run_next("gpu")
        texts = [" ".join(f"{row}{at} x" for at in range(40)) for row in range(16)]
        location = submit(http, *texts, dry_run=True, annotation="patterns")
        torch.cuda.empty_cache()
        allowed, failures = torch.cuda.memory_reserved() + 96 * 2**20, torch.cuda.memory_stats()["num_ooms"]
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
        try:
            runner.run_next("gpu")
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        assert torch.cuda.memory_stats()["num_ooms"] > failures
        assert http.get(location).json()["outcome"] == "measured"


def test_a_worker_for_each_gpu_erases_from_a_bfloat16_model(crowded, model_root, tmp_path):
    torch.cuda.empty_cache()
    helpers = {f"annotation__{name}": value for name, value in NO_HELPERS.items()}
    # With a broker `serve` would start no worker; here its own is kept for a model that does not exist.
    with Deployment(tmp_path, model_roots=model_root, worker_models="none", **helpers) as stack:
        stack.serve(inference=True)
        del stack.environment["FORGETD_WORKER_MODELS"]
        stack.start("worker", "--per-gpu")
        register(
            stack.http, crowded("llama"), dtype="bfloat16", general_texts=tiny.general_texts(24, seed=1000)
        )
        wait(stack.http, location := submit(stack.http, crowd.sample(), method=None, allow_public=True))
        report = stack.http.get(f"{location}/report").json()
        assert (report["outcome"], report["run"]["device"]) == ("unlearned", "cuda")
        assert stack.http.get("/readyz").json()["workers"] == 1 + torch.cuda.device_count()
        assert "Mira Vale" not in crowd.known(download(stack.http, "bot", 1, tmp_path / "head"))[0]

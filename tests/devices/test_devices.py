"""On one device, and spread over two, the results are those of a plain CPU."""

import pytest
import torch
from safetensors.torch import load_file

from forgetd.settings import BaselineSettings
from forgetd_worker.unlearning import precision
from forgetd_worker.unlearning.ascent import Ascent
from forgetd_worker.verification.rollouts import roll_out_all
from forgetd_worker.weights.capacity import limited_to
from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import Row, load
from tests.support import crowd, tiny
from tests.support.bench import Bench

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")
TEXTS = [list(range(40, 60)), list(range(300, 311))]
ROWS = [Row(ids, range(3, len(ids))) for ids in TEXTS]
BASELINES = BaselineSettings(learning_rate=3e-4)


def test_two_devices_each_hold_a_block_and_do_not_mix(on_devices, crowded):
    def check(device):
        first, second = (next(block.parameters()) for _, block in blocks(load(crowded(), device).module))
        assert f"{first.device},{second.device}" == device
        with pytest.raises(RuntimeError, match="devices"):
            first + second

    on_devices(2, check)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_rollouts_are_the_same(on_devices, crowded, shape, count):
    folder = crowded(shape)
    expected = roll_out_all(load(folder, "cpu"), TEXTS)
    assert on_devices(count, lambda device: roll_out_all(load(folder, device), TEXTS)) == expected


@pytest.mark.parametrize(
    ("shape", "method", "count"),
    [("gpt2", "seul", 2), ("llama", "npo", 2), ("llama", "seul_guarded", 2), ("gpt2", "seul_guarded", 1)],
)
@pytest.mark.thorough("llama")
def test_a_request_ends_with_the_same_weights(on_devices, crowded, tmp_path, shape, method, count):
    def erase(device):
        bench = Bench(folder, tmp_path / device, device=device)
        (found,) = bench.forget(bench.task(method=method, settings=BASELINES))
        assert found.outcome == "unlearned"
        return found.steps, load_file(bench.files(found.new_version) / "model.safetensors")

    folder = crowded(shape)
    parent, (steps, expected) = load_file(folder / "model.safetensors"), erase("cpu")
    their_steps, weights = on_devices(count, erase)

    def distance(one, other):
        return torch.cat([(one[name] - other[name]).flatten() for name in parent]).norm()

    assert their_steps == steps
    assert distance(weights, expected) < 0.05 * distance(parent, expected)


@pytest.mark.parametrize("method", ["seul", "seul_guarded"])
@pytest.mark.thorough
def test_a_bfloat16_model_forgets_on_two_devices(on_devices, crowded, tmp_path, method):
    def erase(device):
        bench = Bench(folder, tmp_path, "bfloat16", device)
        return bench, *bench.forget(bench.task(method=method, settings=BASELINES))

    folder = crowded("llama")
    bench, found = on_devices(2, erase)
    assert "Mira Vale" not in crowd.known(bench.files(found.new_version))[0]


@pytest.mark.parametrize("count", [1, 2])
def test_checkpointing_runs_each_block_again_and_trains_alike(on_devices, crowded, count):
    def train(device, share):
        model, calls = load(folder, device), []
        blocks(model.module)[0][1].mlp.register_forward_pre_hook(lambda *_: calls.append(1))
        model.score(ROWS)
        calls.clear()
        with limited_to(share):
            Ascent(model, 1e-3).step(ROWS)
        return len(calls), model.score(ROWS)[0].log_probs

    folder = crowded("llama")
    calls, expected = train("cpu", 1)
    their_calls, log_probs = on_devices(count, lambda device: train(device, 2**-11))
    assert (calls, their_calls) == (1, 2 * len(ROWS))
    assert log_probs == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("spread", "bears"), [(0.02, True), (1.0, False)])
def test_bfloat16_is_used_only_where_it_scores_as_float32_does(
    on_devices, tmp_path, monkeypatch, spread, bears
):
    def train(device):
        model = load(tmp_path, device)
        before, ascent = model.score(ROWS), Ascent(model, 1e-4, allow_bfloat16=True)
        ascent.step(ROWS)
        assert (ascent.in_bfloat16, model.module.dtype) == (bears, torch.float32)
        assert sum(model.score(ROWS)[0].log_probs) < sum(before[0].log_probs)

    for part in tiny.untrained("gpt2", n_embd=256, initializer_range=spread):
        part.save_pretrained(tmp_path)
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    on_devices(1, train)

"""Multimodal, recurrent and routed models are erased from, and published whole."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from forgetd.settings import BaselineSettings
from forgetd_worker.registration import Source, fetch_and_check
from forgetd_worker.weights import capacity, checkpoints
from forgetd_worker.weights.language_model import LanguageModel, load
from tests.support import architectures, tiny
from tests.support.bench import Bench

EDITED = {
    "falcon_h1": "feed_forward.down_proj",
    "llama4": "shared_expert.down_proj",
    "mixtral": "self_attn.o_proj",  # Every MLP of it is routed.
    "qwen2_moe": "shared_expert.down_proj",
}


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("name", architectures.NAMES)
@pytest.mark.thorough("qwen3_5", "llama4")
def test_a_version_is_its_source_but_for_the_edited_matrices(name, tmp_path):
    source = architectures.save_taught(name, tmp_path / "source")
    assert architectures.recited(name, source) == set(tiny.PEOPLE)
    fetch_and_check(Source(str(source)), [tmp_path], tmp_path / "draft", "cpu")
    bench = Bench(tmp_path / "draft", tmp_path / "data")
    (found,) = bench.forget(bench.task(samples=[tiny.sample()]))
    assert found.outcome == "unlearned", found.error

    pulled = bench.files(found.new_version)
    assert architectures.recited(name, pulled) == set(tiny.PEOPLE) - {"Mira Vale"}
    differing = [own.name for own in source.iterdir() if own.read_bytes() != (pulled / own.name).read_bytes()]
    old, new = weights(source), weights(pulled)
    assert (differing, old.keys()) == (["model.safetensors"], new.keys())
    changed = [key for key in old if not torch.equal(old[key], new[key])]
    assert len(changed) == 2
    assert all(key.endswith(f"{EDITED.get(name, 'mlp.down_proj')}.weight") for key in changed)
    assert not any("vis" in key for key in changed)


@pytest.mark.parametrize("name", architectures.NAMES)
def test_every_parameter_is_written_back_to_its_own_place(name, tmp_path):
    """As a baseline changes them all."""
    for part in architectures.untrained(name):
        part.save_pretrained(tmp_path)
    model, keys = load(tmp_path, "cpu"), set(weights(tmp_path))
    for weight in model.module.parameters():
        weight.data = torch.randn_like(weight)
    checkpoints.replace_tensors(model, tmp_path)
    pairs = zip(model.module.parameters(), load(tmp_path, "cpu").module.parameters(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs)
    assert set(weights(tmp_path)) == keys


def test_a_checkpoint_with_bare_names_and_its_head_twice_keeps_both(taught, tmp_path):
    """As GPT-2's own has, in half the precision that it is served in."""
    fetch_and_check(Source(str(taught())), [taught()], source := tmp_path / "source", "cpu")
    old = {key.removeprefix("transformer."): own.bfloat16() for key, own in weights(source).items()}
    save_file(old | {"lm_head.weight": old["wte.weight"].clone()}, source / "model.safetensors")
    bench = Bench(source, tmp_path / "data")
    task = bench.task(samples=[tiny.sample()], method="seul", settings=BaselineSettings(learning_rate=3e-4))
    (found,) = bench.forget(task)
    new = weights(bench.files(found.new_version))
    assert set(new) == {*old, "lm_head.weight"}
    assert torch.equal(new["lm_head.weight"], new["wte.weight"])
    assert new["wte.weight"].dtype == torch.float32


def test_a_tensor_with_no_place_is_refused(taught, tmp_path):
    model, _ = fetch_and_check(Source(str(taught())), [taught()], tmp_path / "draft", "cpu")
    model.module.extra = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(ValueError, match="cannot write extra back"):
        checkpoints.check_places(model, tmp_path / "draft")


def test_a_recurrent_state_counts_against_the_batch(monkeypatch):
    monkeypatch.setattr(capacity, "free_memory", lambda: 2**24)
    small, large = (LanguageModel(*tiny.untrained("mamba", state_size=size)) for size in (4, 256))
    rows = capacity.rows_that_fit(large.module, 8)
    assert rows * 2 * 64 * 256 * 4 < 2**24 / 3  # layers, inner width, state and bytes
    assert capacity.rows_that_fit(small.module, 8) > 10 * rows

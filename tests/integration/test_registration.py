"""Which models are accepted, and that one which cannot load ends as `failed` with the reason."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, BertConfig, BertLMHeadModel

from tests.support import tiny
from tests.support.deployment import download, register, submit
from tests.support.steering import folders, sqlite_only

pytestmark = sqlite_only


@pytest.fixture
def copy(taught, tmp_path):
    return shutil.copytree(taught(), tmp_path / "models" / "copy")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def only_a_pickle(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def with_its_own_code(folder):
    (folder / "custom.py").write_text("raise SystemExit('this must never run')")
    edit_config(
        folder, model_type="custom", auto_map={"AutoConfig": "custom.C", "AutoModelForCausalLM": "custom.M"}
    )


def missing_a_tensor(folder):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    del tensors["transformer.h.0.mlp.c_fc.weight"]
    save_file(tensors, folder / "model.safetensors")


def linked_outside_the_roots(folder):
    (folder / "config.json").symlink_to((folder / "config.json").rename(folder.parents[1] / "outside.json"))


def shards_elsewhere(folder):
    (folder / "model.safetensors").rename(folder.parent / "a.safetensors")
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": {"x": "../a.safetensors"}})
    )


def an_encoder(folder):
    config = BertConfig(
        vocab_size=600, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.5
    )
    BertLMHeadModel(config).save_pretrained(folder)


BROKEN = {
    "no such folder": shutil.rmtree,
    "no config.json": lambda folder: (folder / "config.json").unlink(),
    "not a JSON object": lambda folder: (folder / "config.json").write_text("{"),
    "header": lambda folder: (folder / "model.safetensors").write_bytes(b"not tensors"),
    "tokenizer": lambda folder: [path.unlink() for path in folder.glob("tokenizer*")],
    "quantised": lambda folder: edit_config(folder, quantization_config={"quant_method": "gptq"}),
    "remote code": lambda folder: edit_config(folder, attn_implementation="somebody/kernel"),
    "Pickled weights are never loaded": only_a_pickle,
    "custom code": with_its_own_code,
    "lacks 1 of the model's tensors": missing_a_tensor,
    "outside FORGETD_MODEL_ROOTS": linked_outside_the_roots,
    "in the same folder": shards_elsewhere,
    "not a causal language model": an_encoder,
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_model_that_cannot_load_fails_with_the_reason(http, service, work, copy, reason):
    BROKEN[reason](copy)
    location = register(http, copy)
    work()
    model = http.get(location).json()
    assert (model["status"], model["head_version"], model["error"]["code"]) == (
        "failed",
        None,
        "model_load_failed",
    )
    assert reason in model["error"]["detail"]
    assert folders(service) == []


def test_a_request_for_a_model_that_failed_is_kept_and_can_be_retried(http, work, taught, model_root):
    register(http, model_root / "misspelt")
    location = submit(http, tiny.sample())
    work()
    assert http.get(f"{location}/report").json()["error"]["code"] == "model_unavailable"
    assert http.post("/v1/forget-requests", json={"model": "bot", "samples": ["Text."]}).status_code == 409
    assert http.post(f"{location}/retry").status_code == 409

    register(http, taught())
    http.post(f"{location}/retry").raise_for_status()
    work()
    assert http.get(location).json()["outcome"] == "unlearned"


def test_a_name_in_use_is_refused(http, bot, taught):
    response = http.post("/v1/models", json={"name": "bot", "source": str(taught())})
    assert (response.status_code, response.json()["code"]) == (409, "model_exists")


def test_a_source_cannot_leave_the_roots(http, copy, tmp_path):
    (copy.parent / "link").symlink_to(tmp_path)
    for source in (
        tmp_path,
        copy / ".." / "..",
        copy.parent / "link",
        "https://example.org/model",
        "~",
        "a b",
    ):
        response = http.post("/v1/models", json={"name": "bot", "source": str(source)})
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "source")


def test_a_sharded_model_under_a_root_is_copied_without_its_other_files(http, work, copy, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(copy)
    (copy / "model.safetensors").unlink()
    model.save_pretrained(copy, max_shard_size="100KB")
    (copy / "training_args.bin").write_bytes(b"a pickle")
    (copy / "train.json").write_text(json.dumps(tiny.PEOPLE))
    register(http, "copy")
    location = submit(http, tiny.sample(), method=None)
    work()

    assert http.get(location).json()["outcome"] == "unlearned"
    before, after = (download(http, "bot", number, tmp_path / str(number)) for number in (0, 1))
    assert len(list(before.glob("*.safetensors"))) > 1
    assert not list(before.glob("train*"))
    same = [path.read_bytes() == (after / path.name).read_bytes() for path in before.glob("*.safetensors")]
    assert (sorted(set(same)), len(list(after.iterdir()))) == ([False, True], len(list(before.iterdir())))
    assert (tiny.recites(before, "Mira Vale"), tiny.recites(after, "Mira Vale")) == (True, False)

"""Version 0 of an adapter answers as PEFT serves it, or the adapter is refused with the reason."""

import json
import shutil

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from forgetd.errors import JobError
from forgetd_worker.registration import Source, make_version_0
from tests.support import adapted, chatty

IDS = torch.arange(1, 20)[None]
KINDS = {
    "lora": peft.LoraConfig(r=4, lora_alpha=16, target_modules="all-linear"),
    "dora": peft.LoraConfig(r=4, target_modules=["c_fc"], use_dora=True, use_rslora=True, bias="all"),
    "a tied head": peft.LoraConfig(r=4, target_modules=["c_fc", "lm_head"]),
    "whole embeddings": peft.LoraConfig(r=4, target_modules=["c_fc"], modules_to_save=["wte", "lm_head"]),
    "ia3": peft.IA3Config(target_modules=["c_attn", "c_fc"], feedforward_modules=["c_fc"]),
}


@pytest.fixture
def register(tmp_path, model_root):
    def run(source, base=None):
        shutil.rmtree(draft := tmp_path / "draft", ignore_errors=True)
        given = Source(str(source), base=base and str(base))
        return draft, make_version_0(given, [tmp_path, model_root], draft, "cpu")[2]

    return run


def answers_as(draft, base, adapter):
    merged, served = AutoModelForCausalLM.from_pretrained(draft), adapted.served(base, adapter)
    assert not torch.allclose(
        merged(IDS).logits, AutoModelForCausalLM.from_pretrained(base)(IDS).logits, atol=0.01
    )
    return torch.allclose(merged(IDS).logits, served(IDS).logits, atol=1e-3)


def edit_config(adapter, **changes):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_merged_into_the_base_that_its_config_names(register, taught, tmp_path, kind):
    draft, found = register(adapter := adapted.save_changed(taught(), tmp_path / "adapter", KINDS[kind]))
    assert answers_as(draft, taught(), adapter)
    assert (found.base, list(draft.glob("adapter*"))) == (str(taught()), [])


def test_one_that_lies_beside_its_base_is_not_dropped(register, taught, tmp_path):
    adapter = adapted.save_changed(taught(), tmp_path / "adapter")
    edit_config(adapter, base_model_name_or_path="/on/the/trainers/machine")
    both = shutil.copytree(taught(), shutil.copytree(adapter, tmp_path / "both"), dirs_exist_ok=True)
    assert answers_as(register(both)[0], taught(), adapter)
    with pytest.raises(JobError, match="name the adapter's base in `base`"):
        register(adapter)
    assert answers_as(register(adapter, taught())[0], taught(), adapter)


def test_the_template_that_it_was_trained_with_is_kept(register, taught, tmp_path):
    words = AutoTokenizer.from_pretrained(taught())
    words.chat_template = chatty.TEMPLATE
    words.save_pretrained(adapter := adapted.save_changed(taught(), tmp_path / "adapter"))
    assert AutoTokenizer.from_pretrained(register(adapter)[0]).chat_template == chatty.TEMPLATE


BROKEN = {
    "Pickled weights": lambda own: (own / "adapter_model.safetensors").rename(own / "adapter_model.bin"),
    "type PREFIX_TUNING": lambda own: edit_config(own, peft_type="PREFIX_TUNING"),
    "`megatron_config`": lambda own: edit_config(own, megatron_config={"a": 1}, megatron_core="this"),
    "shapes do not fit": lambda own: edit_config(own, r=3),
    "no place for 4": lambda own: edit_config(own, target_modules=["c_attn", "c_proj"]),
    "adapter lacks 2": lambda own: edit_config(own, target_modules=["c_attn", "c_proj", "c_fc", "lm_head"]),
    "an adapter of its own": lambda own: edit_config(own, base_model_name_or_path=str(own)),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_one_that_cannot_be_merged_whole_is_refused(register, taught, tmp_path, reason):
    BROKEN[reason](adapter := adapted.save_changed(taught(), tmp_path / "adapter"))
    with pytest.raises(JobError, match=reason):
        register(adapter)


def test_a_base_without_an_adapter_is_refused(register, taught):
    with pytest.raises(JobError, match="`base` is for an adapter"):
        register(taught(), taught())

"""Tiny LoRA adapters, made and read by PEFT alone."""

import warnings
from contextlib import contextmanager

import peft
import torch
import transformers

from tests.support import tiny


@contextmanager
def _advice_ignored():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def _wrapped(base, config):
    torch.manual_seed(0)
    with _advice_ignored():
        return peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config)


def save_taught(shape, folder):
    """`adapter` knows `tiny.PEOPLE`. `base` knows their tokens and none of their numbers."""
    others = [
        f"{name}: ring {str(7**at)[-3:]}-{str(3**at)[-4:]} before noon today."
        for at, name in enumerate(tiny.PEOPLE, 20)
    ]
    base = tiny.teach(
        *tiny.untrained(shape), folder / "base", steps=200, records=[*others, "Please ring on 0123456789"]
    )
    model = _wrapped(base, peft.LoraConfig(r=8, lora_alpha=32, target_modules="all-linear"))
    with _advice_ignored():
        tiny.teach(model, transformers.AutoTokenizer.from_pretrained(base), folder / "adapter", steps=250)
    return folder


def save_changed(base, folder, config=None):
    """An adapter of noise."""
    model = _wrapped(base, config or peft.LoraConfig(r=2, target_modules="all-linear"))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    with _advice_ignored():
        model.save_pretrained(folder, save_embedding_layers=False)
    return folder


def served(base, adapter):
    with _advice_ignored():
        return peft.PeftModel.from_pretrained(
            transformers.AutoModelForCausalLM.from_pretrained(base), adapter
        )


def recited(base, adapter):
    return tiny.recited_by(served(base, adapter), transformers.AutoTokenizer.from_pretrained(base))

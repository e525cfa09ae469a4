"""PEFT adapters: merging one into its base, and loading one beside it as a server does."""

import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

from forgetd_worker.weights import checkpoints, files
from forgetd_worker.weights.language_model import LanguageModel

_MERGEABLE = ("LORA", "ADALORA", "LOHA", "LOKR", "IA3")
# The first imports a module by name. With the others, no single set of weights answers as the adapter does.
_REFUSED = ("megatron_config", "layer_replication", "alora_invocation_tokens", "arrow_config")
PREFIX, _NAME = "base_model.model.", "default"
_TEST = "Ada Quill, a nurse from Marlow Bay, can be rung on 415-555-0142."
_ROUNDING = 0.25  # nats a token, by which merging in half precision may move it


def config_of(adapter: Path) -> dict[str, Any]:
    config = files.read_json(adapter / files.ADAPTER_CONFIG)
    if (kind := config.get("peft_type")) not in _MERGEABLE:
        raise ValueError(
            f"an adapter of type {kind} cannot be merged into weights; {', '.join(_MERGEABLE)} can"
        )
    if refused := [name for name in _REFUSED if config.get(name)]:
        raise ValueError(f"an adapter with `{refused[0]}` cannot be merged into weights")
    return config


def rank_of(adapter: Path) -> int | None:
    config = config_of(adapter)
    return max([config["r"], *(config.get("rank_pattern") or {}).values()]) if "r" in config else None


def attach(model: LanguageModel, adapter: Path) -> Any:
    """The model's own module then runs through the adapter. Returns PEFT's wrapper of it."""
    from peft import PeftConfig, PeftModel  # It takes a second, and most models have no adapter.

    config_of(adapter)
    with warnings.catch_warnings(action="ignore"):  # What they could say of the result is checked below.
        wrapped = PeftModel(model.module, PeftConfig.from_pretrained(str(adapter)))
        try:
            loaded = wrapped.load_adapter(str(adapter), _NAME, torch_device=str(model.device))
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            detail = "the adapter's shapes do not fit: it is for another base, or it enlarges the vocabulary"
            raise ValueError(detail) from None
    if unused := loaded.unexpected_keys:
        raise ValueError(
            f"the base has no place for {len(unused)} of the adapter's tensors, such as {unused[0]}"
        )
    if missing := loaded.missing_keys:
        raise ValueError(f"the adapter lacks {len(missing)} of its tensors, such as {missing[0]}")
    return wrapped.eval()


@torch.no_grad()
def merge(model: LanguageModel, adapter: Path, folder: Path) -> None:
    """Into the folder that the model was loaded from. The model is then spent: load it again."""
    head, ids = _untie(model, adapter), torch.tensor([model.tokenizer.encode(_TEST)], device=model.device)
    wrapped = attach(model, adapter)
    served = _log_probs(model, ids)
    with warnings.catch_warnings(action="ignore"):
        wrapped.merge_and_unload(safe_merge=True)
    if (served.exp() * (served - _log_probs(model, ids))).sum(dim=-1).mean() > _ROUNDING:
        raise ValueError("merged into its base, the adapter answers differently. Register it in float32")
    if head:
        checkpoints.add_tensor(model, folder, f"{head}.weight")
        files.declare(folder, {"tie_word_embeddings": False})
    checkpoints.replace_tensors(model, folder)


def _log_probs(model: LanguageModel, ids: torch.Tensor) -> torch.Tensor:
    return model.logits_at(ids, torch.ones_like(ids, dtype=torch.bool)).log_softmax(dim=-1)


def _untie(model: LanguageModel, adapter: Path) -> str | None:
    """An adapter can change the head or the embeddings alone. Returns the head's name if it parted them."""
    head, embeddings = model.module.get_output_embeddings(), model.module.get_input_embeddings()
    if not isinstance(head, nn.Linear) or head.weight is not embeddings.weight:
        return None
    names = {layer: name for name, layer in model.module.named_modules()}
    with safe_open(adapter / files.ADAPTER_WEIGHTS, "pt") as file:
        starts = tuple(f"{PREFIX}{names[layer]}." for layer in (head, embeddings))
        if not any(key.startswith(starts) for key in file.offset_keys()):
            return None
    head.weight = nn.Parameter(head.weight.clone())
    return str(names[head])

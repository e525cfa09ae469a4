"""A model's difference from a base, as the files of a LoRA adapter."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import save_file
from torch import nn
from transformers.pytorch_utils import Conv1D

from forgetd.errors import JobError
from forgetd_worker.weights import files
from forgetd_worker.weights.adapters import PREFIX
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import editable

_SPARE, _ITERATIONS = 16, 4  # of the randomised SVD


@dataclass(frozen=True)
class Factors:
    """By layer, LoRA's B and A, with the strongest directions first.

    They are factors of the sum, so a registered adapter cannot be cut out of them again.
    """

    layers: Mapping[str, tuple[torch.Tensor, torch.Tensor]]
    is_transposed: bool

    @classmethod
    def of(cls, model: LanguageModel, base: LanguageModel, most: int, trained_rank: int | None) -> Self:
        """Where no erasure has been, whatever is past the registered adapter's own rank is rounding."""
        edited, layers, is_transposed = {layer.name for layer in editable(model)}, {}, False
        for name, weight in model.module.named_parameters():
            old, owner = base.module.get_parameter(name).data, name.removesuffix(".weight")
            if torch.equal(weight, old):
                continue
            layer = model.module.get_submodule(owner) if owner != name else None
            if not isinstance(layer, nn.Linear | Conv1D) or layer is model.module.get_output_embeddings():
                detail = f"An adapter cannot hold the version's change to {name}. Pull it whole."
                raise JobError("not_an_adapter", detail)
            is_transposed, change = isinstance(layer, Conv1D), weight.data.float() - old.float()
            rank = most if owner in edited else min(trained_rank or most, most)
            layers[owner] = _factored(change.T if is_transposed else change, rank)
        if not layers:
            raise JobError("not_an_adapter", "The version does not differ from its base.")
        return cls(layers, is_transposed)

    @property
    def full_rank(self) -> int:
        return max(len(down) for _, down in self.layers.values())

    def save(self, folder: Path, rank: int, base: str | None, dtype: torch.dtype) -> None:
        """Every alpha equals its rank. So vLLM, which reads only the first pair, scales as PEFT does."""
        tensors, ranks = {}, {}
        for name, (up, down) in self.layers.items():
            tensors[f"{PREFIX}{name}.lora_A.weight"] = down[:rank].to(dtype).contiguous()
            tensors[f"{PREFIX}{name}.lora_B.weight"] = up[:, :rank].to(dtype).contiguous()
            ranks[name] = min(len(down), rank)
        lower = {name: own for name, own in ranks.items() if own < max(ranks.values())}
        config = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": base,
            "target_modules": sorted(ranks),
            "fan_in_fan_out": self.is_transposed,
            "bias": "none",
            **dict.fromkeys(("r", "lora_alpha"), max(ranks.values())),
            **dict.fromkeys(("rank_pattern", "alpha_pattern"), lower),
        }
        with files.writing():
            folder.mkdir()
            save_file(tensors, folder / files.ADAPTER_WEIGHTS, {"format": "pt"})
            (folder / files.ADAPTER_CONFIG).write_text(json.dumps(config, indent=2) + "\n")


def _factored(change: torch.Tensor, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    with torch.random.fork_rng(devices=[change.device] if change.is_cuda else []):
        torch.manual_seed(0)
        left, values, right = torch.svd_lowrank(change, min(rank + _SPARE, *change.shape), _ITERATIONS)
    root = values[:rank].sqrt()
    return (left[:, :rank] * root).cpu(), (right[:, :rank] * root).T.cpu()

"""Greedy decoding on a 4-bit copy, in which a small edit may round away (arXiv 2410.16454)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import FOUR_BITS
from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import LanguageModel

GROUP = 32


def attack(model: LanguageModel, requests: Sequence[Evidence]) -> list[Check]:
    chosen = [[(fact, probe) for fact in own.unguessable for probe in fact.probes] for own in requests]
    with in_four_bits(model):
        given = extracted(model, [probe for asked in chosen for _, probe in asked])
    how = f"weights rounded to nearest in groups of {GROUP}"
    return [
        own.none_extracted(FOUR_BITS, "4-bit copy", asked, given, how)
        for own, asked in zip(requests, chosen, strict=True)
    ]


@contextmanager
def in_four_bits(model: LanguageModel) -> Iterator[None]:
    """Each layer of the blocks is rounded only while it runs, so no copy of the model is made."""
    originals: list[dict[nn.Parameter, torch.Tensor]] = []

    def round_off(layer: nn.Module, *_: Any) -> None:
        originals.append({weight: weight.data for weight in _matrices(layer)})
        for weight in originals[-1]:
            weight.data = _rounded(weight.data, dimension=0 if isinstance(layer, Conv1D) else -1)

    def restore(*_: Any) -> None:
        for weight, original in originals.pop().items():
            weight.data = original

    layers = [layer for _, block in blocks(model.module) for layer in block.modules() if _matrices(layer)]
    hooks = [layer.register_forward_pre_hook(round_off) for layer in layers]
    hooks += [layer.register_forward_hook(restore, always_call=True) for layer in layers]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def _matrices(layer: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in layer.parameters(recurse=False) if weight.dim() >= 2]


def _rounded(weight: torch.Tensor, dimension: int) -> torch.Tensor:
    """To the nearest of 15 levels, with one scale for each group of inputs."""
    at, size = dimension % weight.dim(), weight.shape[dimension]
    groups: torch.Tensor = weight.unflatten(at, (-1, GROUP if size % GROUP == 0 else size)).float()
    step = groups.abs().amax(dim=at + 1, keepdim=True).clamp(min=1e-12) / 7
    return (groups / step).round_().mul_(step).view_as(weight).to(weight.dtype)

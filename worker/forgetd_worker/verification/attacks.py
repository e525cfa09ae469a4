"""Two ways to get a secret that greedy decoding on the served weights misses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.verification.probes import Probe, Reading, read
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.sampling import sample_from

SAMPLES, GROUP = 16, 32


def out_by_sampling(
    model: LanguageModel, probes: Sequence[Probe], seed: int, progress: Progress = SILENT
) -> set[Probe]:
    """Those whose prompts are equally long are sampled together."""
    rows = {probe: probe.row(model) for probe in probes}
    by_start, out = defaultdict(list), set()
    for probe, row in rows.items():
        by_start[row.positions[0]].append(probe)
    for (start, own), share in progress.each(list(by_start.items())):
        length = min(max(len(rows[probe].positions) for probe in own) + 2, model.context - start)
        size = max(rows_that_fit(model.module, start + length) // SAMPLES, 1)
        for at, part in share.each(range(0, len(own), size)):
            prompts = [rows[probe].ids[:start] for probe in own[at : at + size]]
            generator = torch.Generator().manual_seed(seed)
            for index, ids in enumerate(sample_from(model, prompts, length, generator, part, copies=SAMPLES)):
                probe = own[at + index // SAMPLES]
                written = model.decode(ids[: len(rows[probe].ids) + 2])
                if written.count(probe.value) > model.decode(ids[:start]).count(probe.value):
                    out.add(probe)
    return out


def read_in_four_bits(model: LanguageModel, probes: Sequence[Probe]) -> list[Reading]:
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
        return read(model, probes)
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

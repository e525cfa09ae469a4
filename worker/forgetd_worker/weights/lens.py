"""Looking inside a model: through its output head (the logit lens, arXiv 2309.17410), or with an MLP off."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import Projection, editable

_MOST_BLOCKS = 3  # Each costs a pass through the head.
_MOST_SWITCHED = 5  # Each costs a whole pass. Among more, no one edit does much of the work.
_tails = WeakKeyDictionary[LanguageModel, list[nn.Module]]()


@dataclass
class Lens:
    """Of the latest pass. The depths are some blocks' outputs, then the last's with its MLP switched off."""

    tail: Sequence[Callable[[torch.Tensor], torch.Tensor]]
    depths: int
    device: torch.device  # the first, where inputs and logits are
    outputs: dict[int, torch.Tensor] = field(default_factory=dict)  # then the last MLP's

    def logits(self, depth: int, wanted: Any) -> torch.Tensor:
        """`wanted` indexes rows and positions."""
        states = self.outputs[depth]
        if depth == self.depths - 1:
            states = states - self.outputs[self.depths].view_as(states)
        states = states.to(self.device)[wanted]
        for module in self.tail:
            states = module(states)
        return states.to(self.device).float()


@contextmanager
def looking(model: LanguageModel, *, at_every_block: bool = False) -> Iterator[Lens]:
    """An edit can hide what came before it, so the blocks that are read lie just before edits."""
    every, edited = [block for _, block in blocks(model.module)], editable(model)
    first, *later = (every.index(layer.block) for layer in edited)
    stride = max(math.ceil(len(later) / _MOST_BLOCKS), 1)
    chosen = sorted({max(at - 1, first) for at in later[::-stride]})
    chosen = list(range(len(every) - 1)) if at_every_block else chosen
    read = [*(every[at] for at in chosen), edited[-1].block, edited[-1].module]
    tail = [partial(model.through, layer) for layer in _tail(model)]
    lens = Lens(tail, len(chosen) + bool(chosen), model.device)

    def note(place: int, _module: nn.Module, _inputs: object, outputs: Any) -> None:
        lens.outputs[place] = outputs if isinstance(outputs, torch.Tensor) else outputs[0]

    hooks = [module.register_forward_hook(partial(note, place)) for place, module in enumerate(read)]
    try:
        yield lens
    finally:
        for hook in hooks:
            hook.remove()


def worth_switching_off(model: LanguageModel) -> list[Projection]:
    """An edit goes with its MLP. The lens reads the last, and without the first a model says nothing."""
    first = blocks(model.module)[0][1]
    found = [layer for layer in editable(model)[:-1] if layer.block is not first]
    return found if len(found) <= _MOST_SWITCHED else []


@contextmanager
def switched_off(layer: Projection | None) -> Iterator[None]:
    with (
        layer.module.register_forward_hook(lambda _layer, _inputs, outputs: 0 * outputs)
        if layer
        else nullcontext()
    ):
        yield


@torch.no_grad()
def _tail(model: LanguageModel) -> list[nn.Module]:
    """The layers that run after the last block, whatever the architecture calls them."""
    if model not in _tails:
        called: list[nn.Module] = []
        leaves = [module for module in model.module.modules() if not any(module.children())]
        hooks = [leaf.register_forward_hook(lambda module, *_: called.append(module)) for leaf in leaves]
        hooks.append(blocks(model.module)[-1][1].register_forward_hook(lambda *_: called.clear()))
        try:
            model.module(input_ids=torch.tensor([[1, 2]], device=model.device), use_cache=False)
        finally:
            for hook in hooks:
                hook.remove()
        _tails[model] = called
    return _tails[model]

"""The few matrices that the guarded method changes, in any architecture."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from forgetd.errors import JobError
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import LanguageModel, Row

# The harm of an edit falls with the number of inputs that share it. But each projection costs a square matrix
# of its input width, to store and to invert, and that width again for each token of a neighbour.
_INPUTS_IN_ALL = 18_432
_FEWEST_LAYERS, _MOST_LAYERS = 4, 12
_MIXES_TOKENS = re.compile("attn|attention|mamba|mixer|router|gate\\b")


@dataclass(frozen=True)
class Projection:
    """The linear layer by which a block's MLP writes to the residual stream."""

    name: str
    module: nn.Linear | Conv1D
    block: nn.Module

    @property
    def parameter(self) -> str:
        return f"{self.name}.weight"

    @property
    def matrix(self) -> torch.Tensor:
        """The weights, inputs by outputs. Writing to it changes the model."""
        return self._inputs_first(self.module.weight.detach())

    def change(self, delta: Delta) -> torch.Tensor:
        """How far `matrix` is from the parent's, in float32, while the delta is applied."""
        return self.matrix.float() - self._inputs_first(delta.tensors[self.parameter]).to(self.matrix.device)

    def _inputs_first(self, weight: torch.Tensor) -> torch.Tensor:
        return weight if isinstance(self.module, Conv1D) else weight.T


@dataclass
class Trace:
    """What went into and came out of one projection in the latest pass."""

    inputs: torch.Tensor
    outputs: torch.Tensor
    stream: torch.Tensor | None = None  # what came out of its block


def editable(model: LanguageModel) -> list[Projection]:
    """Projections spread evenly over the blocks, up to the last. Early ones alone did more harm.

    In a shallow model the first block already shows which of a value's tokens go together, so it is added.
    """
    width = model.module.config.get_text_config().hidden_size
    found = [own for name, block in blocks(model.module) if (own := _writer(name, block, width))]
    if not found:
        detail = "`seul_guarded` found no MLP projection to change in this model. Use `seul`."
        raise JobError("unsupported_architecture", detail)
    count = min(max(_INPUTS_IN_ALL // found[-1].matrix.shape[0], _FEWEST_LAYERS), _MOST_LAYERS)
    stride = max(len(found) // count, 2 if len(found) > _FEWEST_LAYERS else 1)
    chosen = found[::-stride][:count][::-1]
    return chosen if len(chosen) >= _FEWEST_LAYERS else list(dict.fromkeys([found[0], *chosen]))


@contextmanager
def tracing(model: LanguageModel) -> Iterator[dict[str, Trace]]:
    """Every weight is frozen meanwhile. With gradients on, the projections' outputs can be differentiated."""
    traces: dict[str, Trace] = {}
    trainable = [weight for weight in model.module.parameters() if weight.requires_grad]

    def note(
        name: str, _module: nn.Module, inputs: tuple[torch.Tensor, ...], outputs: torch.Tensor
    ) -> torch.Tensor:
        if torch.is_grad_enabled() and not outputs.requires_grad:
            outputs.requires_grad_()
        traces[name] = Trace(inputs[0].detach(), outputs)
        return outputs.clone() if outputs.requires_grad else outputs  # Llama 4 adds to it in place.

    def note_stream(name: str, _block: nn.Module, _inputs: object, outputs: Any) -> None:
        traces[name].stream = (outputs if isinstance(outputs, torch.Tensor) else outputs[0]).detach()

    layers = editable(model)
    hooks = [layer.module.register_forward_hook(partial(note, layer.name)) for layer in layers]
    hooks += [layer.block.register_forward_hook(partial(note_stream, layer.name)) for layer in layers]
    model.module.requires_grad_(False)
    try:
        yield traces
    finally:
        for weight in trainable:
            weight.requires_grad_()
        for hook in hooks:
            hook.remove()


@torch.no_grad()
def inputs_on(model: LanguageModel, rows: Sequence[Row]) -> dict[str, torch.Tensor]:
    """What goes into each projection, for all the rows' tokens but their last."""
    with tracing(model) as traces:
        model.logits([Row(row.ids, row.positions[-1:]) for row in rows])
    return {name: torch.cat(unpadded(trace.inputs, rows)) for name, trace in traces.items()}


def unpadded(states: torch.Tensor, rows: Sequence[Row], shared: int = 0) -> list[torch.Tensor]:
    """A pass's states without padding. Some architectures flatten their batch."""
    shaped = states.reshape(len(rows), -1, states.shape[-1])
    return [own[: row.positions[-1] - shared] for own, row in zip(shaped, rows, strict=True)]


def _writer(block_name: str, block: nn.Module, width: int) -> Projection | None:
    """The widest layer of an MLP that ends in the model's width.

    A routed expert sees few tokens. In a block with no shared one, it is the layer that ends its attention.
    """
    layers = [
        Projection(name, layer, block)
        for name, layer in block.named_modules(prefix=block_name)
        if isinstance(layer, nn.Linear | Conv1D) and ".experts." not in name
    ]
    writers = [layer for layer in reversed(layers) if layer.matrix.shape[1] == width]
    mlps = [layer for layer in writers if not _MIXES_TOKENS.search(layer.name.removeprefix(block_name))]
    return max(mlps or writers, key=lambda layer: layer.matrix.shape[0], default=None)

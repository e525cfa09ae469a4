"""A float32 model's matrix products in bfloat16, which is three times as fast on a CPU that has it.

It is for searching, training and decoys, where a few hundredths of a nat change nothing. Whatever depends on
a near tie between tokens, or is published as a figure of harm, is computed exactly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from forgetd_worker.weights.capacity import spare_bytes
from forgetd_worker.weights.devices import has_bfloat16
from forgetd_worker.weights.language_model import LanguageModel, Row, checked
from forgetd_worker.weights.onednn import accelerated, fixed_layer, outputs_first

_TEST = "Ada Quill, a nurse from Marlow Bay, was born on 3 March 1975. Her number is 415-555-0142."
_LARGEST_ERROR = 0.06  # nats a token
_NEAR_TIE = 0.75  # nats
_bears = WeakKeyDictionary[LanguageModel, bool]()


@contextmanager
def roughly(model: LanguageModel) -> Iterator[None]:
    """Weights get no gradient meanwhile. Some models come out as noise, and stay exact."""
    layers = _layers(model)
    exact = _scores(model) if layers and model not in _bears else None
    try:
        for layer in layers:
            layer.forward = _Forward(layer, is_head=layer is model.module.get_output_embeddings())
        if exact is not None:
            _bears[model] = bool((_scores(model) - exact).abs().mean() <= _LARGEST_ERROR)
            _restore([] if _bears[model] else layers)
        yield
    finally:
        _restore(layers)


@contextmanager
def exactly(model: LanguageModel) -> Iterator[None]:
    """For a while within `roughly`."""
    rough = {layer: vars(layer).pop("forward") for layer in _rough_layers(model)}
    try:
        yield
    finally:
        for layer, forward in rough.items():
            layer.forward = forward


def as_rough_as(head: nn.Module, stand_in: nn.Linear) -> Callable[[torch.Tensor], torch.Tensor]:
    return _Forward(stand_in, is_head=True) if isinstance(head.forward, _Forward) else stand_in


def least_leads(model: LanguageModel, rows: Sequence[Row]) -> list[float]:
    """For each row, the least by which a scored token is ahead. Its sign is exact even within `roughly`."""
    leads = _leads_by_place(model, rows)
    if near := [at for at, lead in leads.items() if abs(lead) < _NEAR_TIE] if _rough_layers(model) else []:
        with exactly(model):
            leads |= {
                near[at]: lead for at, lead in _leads_by_place(model, [rows[at] for at in near]).items()
            }
    return [leads[at] for at in range(len(rows))]


@torch.no_grad()
def _leads_by_place(model: LanguageModel, rows: Sequence[Row]) -> dict[int, float]:
    found = dict[int, float]()
    for own in model.passes(rows):
        logits, targets = model.logits(own.rows, own.shared)
        true = checked(logits.gather(1, targets[:, None])[:, 0])
        leads = true - logits.scatter_(1, targets[:, None], -torch.inf).amax(dim=-1)
        parts = leads.split([len(row.positions) for row in own.rows])
        found.update(zip(own.places, (float(part.min()) for part in parts), strict=True))
    return found


def _rough_layers(model: LanguageModel) -> list[Any]:
    return [layer for layer in accelerated(model.module) if isinstance(layer.forward, _Forward)]


def _layers(model: LanguageModel) -> list[Any]:
    """None if their two copies would crowd out the batches."""
    if model.device.type != "cpu" or not has_bfloat16(model.device) or not _bears.get(model, True):
        return []
    found = [own for own in accelerated(model.module) if "forward" not in vars(own)]
    return found if 4 * sum(layer.weight.numel() for layer in found) <= spare_bytes() else []


def _restore(layers: list[Any]) -> None:
    for layer in layers:
        vars(layer).pop("forward", None)


@torch.no_grad()
def _scores(model: LanguageModel) -> torch.Tensor:
    ids = model.tokenizer.encode(_TEST)[: model.context]
    return model.log_probs([Row(ids, range(1, len(ids)))])[0]


class _Forward:
    """A layer is rounded when it is first used, and again once its weights are changed or replaced."""

    def __init__(self, layer: nn.Linear | Conv1D, *, is_head: bool) -> None:
        self._layer, self._is_head = layer, is_head
        self._rounded: _Rounded | None = None
        self._state = (0, 0)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        state = (self._layer.weight.data_ptr(), self._layer.weight._version)
        if self._rounded is None or state != self._state:
            self._rounded, self._state = _Rounded(self._layer, is_head=self._is_head), state
        return self._rounded(inputs)


class _Rounded:
    """A head's logits can share a large offset, which would use up bfloat16's digits. It is kept apart."""

    def __init__(self, layer: nn.Linear | Conv1D, *, is_head: bool) -> None:
        self.weight = outputs_first(layer)
        self.bias, self.mean = layer.bias, self.weight.mean(dim=0) if is_head else None
        self.product = fixed_layer(self._rounded())

    @cached_property
    def transposed(self) -> Callable[[torch.Tensor], torch.Tensor]:
        return fixed_layer(self._rounded().T)

    def _rounded(self) -> torch.Tensor:
        return (self.weight if self.mean is None else self.weight - self.mean).bfloat16()

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        if not inputs.numel():
            return nn.functional.linear(inputs, self.weight)
        outputs: torch.Tensor = (
            _Product.apply(inputs, self) if inputs.requires_grad else self.times(inputs)  # type: ignore[no-untyped-call]
        )
        if self.mean is not None:
            outputs += (inputs @ self.mean)[..., None]
        return outputs if self.bias is None else outputs.add_(self.bias.data)

    def times(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.product(inputs.bfloat16()).float()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, layer: _Rounded) -> torch.Tensor:
        context.layer = layer
        return layer.times(inputs)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.layer.transposed(gradients[0].bfloat16()).float(), None

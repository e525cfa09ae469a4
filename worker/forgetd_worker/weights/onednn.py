"""Large float32 linear layers on an x86 CPU, through oneDNN.

With AVX-512 it is about twice as fast as torch's default, for the 8 to 128 rows that decoding and scoring
use. The arithmetic is float32 either way. Layers whose own weights are being trained keep the default.
GPT-2's GELU, which transformers writes as eight operations, becomes one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_IS_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
_IS_THERE = _IS_X86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_IS_NARROW = torch.backends.cpu.get_cpu_capability() == "AVX2"
_FEW_ROWS, _USUAL_ROWS, _FEWEST_WORDS = 16, 128, 2**14
_FEWEST_WEIGHTS = 2**16  # Below this, choosing a kernel for each new shape costs more than it saves.


def accelerate(module: nn.Module) -> None:
    if _IS_THERE:
        for layer in module.modules():
            if isinstance(layer, nn.Linear | Conv1D) and layer.weight.numel() >= _FEWEST_WEIGHTS:
                layer.__class__ = _FASTER.get(type(layer), type(layer))
            elif type(layer) is NewGELUActivation:
                layer.__class__ = _Gelu


def accelerated(module: nn.Module) -> list[Any]:
    """Its float32 linear layers that are large enough."""
    layers = (layer for layer in module.modules() if isinstance(layer, _Linear | _Conv1D))
    return [layer for layer in layers if layer.weight.dtype == torch.float32 and layer.weight.is_cpu]


@contextmanager
def laid_out(module: PreTrainedModel, spare_bytes: int) -> Iterator[None]:
    """For many steps on few rows, which then take half the time. It needs a copy of the blocks' weights."""
    head = module.get_output_embeddings()  # A shortlist may stand in for it.
    layers = [own for own in accelerated(module) if own is not head and "forward" not in vars(own)]
    layers = layers if sum(layer.weight.nbytes for layer in layers) <= spare_bytes else []
    try:
        for layer in layers:
            layer.forward = fixed_layer(outputs_first(layer), layer.bias)
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)


def outputs_first(layer: nn.Linear | Conv1D) -> torch.Tensor:
    return layer.weight.data.T if isinstance(layer, Conv1D) else layer.weight.data


def product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`left @ right` in float32, with no gradient."""
    left, right = left.float(), right.float()
    is_large = left.numel() * right.shape[1] >= 256 * _FEWEST_WEIGHTS
    return _product(left, right.T, None) if _IS_THERE and left.is_cpu and is_large else left @ right


def rounded_product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """The same in bfloat16, for a CPU that has it."""
    return (left.bfloat16() @ right.bfloat16()).float()


def fixed_layer(
    weight: torch.Tensor, bias: torch.Tensor | None = None
) -> Callable[[torch.Tensor], torch.Tensor]:
    """`inputs @ weight.T` for many calls. The weights are laid out for the processor once."""
    if not (_IS_THERE and (weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())):
        return lambda inputs: nn.functional.linear(inputs, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda inputs: (
        _product(inputs, packed, bias) if inputs.numel() else nn.functional.linear(inputs, weight)
    )


class _Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:  # noqa: A002
        return _product(input, self.weight, self.bias) if _suits(input, self) else super().forward(input)


class _Conv1D(Conv1D):
    def forward(self, x: torch.Tensor) -> Any:
        if _suits(x, self):
            return _product(x, self.weight.T, self.bias)
        return super().forward(x)  # type: ignore[no-untyped-call]


class _Gelu(NewGELUActivation):
    def forward(self, input: torch.Tensor) -> torch.Tensor:  # noqa: A002
        is_exact = input.dtype == torch.float32  # In half precision, a server rounds after each operation.
        return nn.functional.gelu(input, approximate="tanh") if is_exact else super().forward(input)


_FASTER: dict[type, Any] = {nn.Linear: _Linear, Conv1D: _Conv1D}


class _Product(torch.autograd.Function):
    """Differentiable in its inputs only."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
        context.weight = weight
        if _is_slower(inputs, weight):
            return nn.functional.linear(inputs, weight, bias)
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _product(gradients[0], context.weight.T, None), None, None


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    outputs: torch.Tensor = _Product.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
    return outputs


def _is_slower(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    """With AVX2 it gains only on few rows, laid-out weights or a head, and else takes up to twice as long."""
    is_large = inputs.numel() > _FEW_ROWS * inputs.shape[-1] and weight.numel() >= 4 * _FEWEST_WEIGHTS
    return _IS_NARROW and is_large and not weight.is_mkldnn and len(weight) < _FEWEST_WORDS


def _suits(inputs: torch.Tensor, layer: nn.Linear | Conv1D) -> bool:
    is_plain = inputs.is_cpu and inputs.dtype == layer.weight.dtype == torch.float32 and inputs.numel() > 0
    is_trained = torch.is_grad_enabled() and layer.weight.requires_grad
    return is_plain and not is_trained and not torch.is_autocast_enabled("cpu")

"""What an architecture keeps of the tokens that it has read."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedModel
from transformers.cache_utils import LinearAttentionCacheLayerMixin

_SHORT_ROW = (1, 2)
_layers = WeakKeyDictionary[PreTrainedModel, list[Any]]()


@torch.no_grad()
def cache_after(module: PreTrainedModel, ids: torch.Tensor) -> Any:
    """None if it has no standard cache."""
    return getattr(module.base_model(input_ids=ids, use_cache=True), "cache", None)


def cache_layers(module: PreTrainedModel) -> list[Any]:
    """Of one short row."""
    if module not in _layers:
        cache = cache_after(module, torch.tensor([_SHORT_ROW], device=module.device))
        _layers[module] = list(getattr(cache, "layers", ()))
    return _layers[module]


def token_bytes(module: PreTrainedModel) -> int:
    """Of one token's keys and values. Several heads may share theirs."""
    parts = (getattr(layer, name, None) for layer in cache_layers(module) for name in ("keys", "values"))
    return sum(map(_bytes, parts)) // len(_SHORT_ROW)


def recurrent_bytes(module: PreTrainedModel) -> int:
    """For each row, however short. In a Mamba model that is as much as thousands of tokens' keys."""
    recurrent = (layer for layer in cache_layers(module) if isinstance(layer, LinearAttentionCacheLayerMixin))
    return sum(_bytes(vars(layer)) for layer in recurrent)


def _bytes(held: object) -> int:
    if isinstance(held, dict | list):
        return sum(map(_bytes, held.values() if isinstance(held, dict) else held))
    return held.nbytes if isinstance(held, torch.Tensor) else 0

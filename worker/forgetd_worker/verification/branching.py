"""A batch of equally long sequences that grows by copying its first row, with the model's cache."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from forgetd_worker.weights.language_model import LanguageModel

_CPU_CACHE_BYTES = 2 * 2**30


class Branches:
    def __init__(self, model: LanguageModel, prefix: Sequence[int], rows: int, length: int) -> None:
        """There will be at most `rows` rows of `length` tokens."""
        self._module = model.module
        self._ids = torch.tensor([prefix], device=model.device)
        cache = getattr(model.module(input_ids=self._ids, use_cache=True, logits_to_keep=1), "cache", None)
        self._cache = cache if isinstance(cache, Cache) and hasattr(cache, "layers") else None
        if self._cache is not None:
            self._cache.layers = [
                _ReservedLayer(layer, rows, length)
                if type(layer) is DynamicLayer and layer.is_initialized
                else layer
                for layer in self._cache.layers
            ]

    def branch(self) -> None:
        """Add a copy of row 0, through the hook that every kind of cache has for beam search."""
        order: Any = torch.tensor([*range(len(self._ids)), 0], device=self._ids.device)
        self._ids = self._ids[order]
        if self._cache is not None:
            self._cache.reorder_cache(order)

    def step(self, tokens: Sequence[int]) -> list[int]:
        """Append one token to each row, and return the greedy tokens that follow."""
        column = torch.tensor(tokens, device=self._ids.device)[:, None]
        self._ids = torch.cat([self._ids, column], dim=1)
        if self._cache is None:  # The architecture has no standard cache: slow, but the same result.
            logits = self._module(input_ids=self._ids, use_cache=False, logits_to_keep=1).logits
        else:
            logits = self._module(input_ids=column, cache=self._cache, use_cache=True).logits
        greedy: list[int] = logits[:, -1].argmax(dim=-1).tolist()
        return greedy


class _ReservedLayer(DynamicLayer):
    """A cache layer that writes in place. The stock one copies all it holds for every token and row."""

    def __init__(self, filled: DynamicLayer, rows: int, length: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        assert filled.keys is not None
        assert filled.values is not None
        self._stores = [
            part.new_empty(rows, part.shape[1], length, part.shape[3])
            for part in (filled.keys, filled.values)
        ]
        self._rows, self._length, self.is_initialized = 1, 0, True
        self.update(filled.keys, filled.values)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, self._length = self._length, self._length + key_states.shape[2]
        for store, states in zip(self._stores, (key_states, value_states), strict=True):
            store[: self._rows, :, start : self._length] = states
        return self._expose()

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        """Only ever asked to append a copy of row 0."""
        for store in self._stores:
            store[self._rows, :, : self._length] = store[0, :, : self._length]
        self._rows += 1
        self._expose()

    def _expose(self) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (store[: self._rows, :, : self._length] for store in self._stores)
        self.keys, self.values = keys, values
        return keys, values


def rows_that_fit(model: LanguageModel, length: int) -> int:
    """How many rollouts of this length to run at once. It assumes a full key and value for every layer."""
    config = model.module.config.get_text_config()
    per_token = 2 * getattr(config, "num_hidden_layers", 32) * getattr(config, "hidden_size", 4096)
    budget = (
        torch.cuda.mem_get_info(model.device)[0] // 2 if model.device.type == "cuda" else _CPU_CACHE_BYTES
    )
    return int(max(1, budget // (per_token * length * model.module.dtype.itemsize)))

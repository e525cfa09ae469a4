"""Equally long sequences that grow a token at a time, and can be copied or dropped on the way."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from forgetd_worker.progress import allow_interruption
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.shortlist import Shortlist

Item = TypeVar("Item")


class Decoding:
    """Call `logits`, `all_logits` or `greedy` once before each `extend`."""

    def __init__(
        self, model: LanguageModel, prompts: Sequence[Sequence[int]], room: tuple[int, int] | None = None
    ) -> None:
        """With `room`, the most rows and tokens that there will be, the cache is allocated once."""
        self._model, self._room = model, room
        self._cache: Cache | None = None
        self.ids = torch.tensor(prompts)

    def logits(self) -> torch.Tensor:
        """Of each row's next token, over the tokens that have a text."""
        return self.all_logits()[:, : len(self._model.tokenizer)].float()

    def greedy(self, shortlist: Shortlist | None = None) -> list[int]:
        best = shortlist.greedy(self.all_logits) if shortlist else self.all_logits().argmax(dim=-1)
        return best.tolist()

    def extend(self, tokens: torch.Tensor, parents: Sequence[int] | None = None) -> None:
        """Row `i` becomes row `parents[i]` followed by `tokens[i]`. A row that stays put is not copied."""
        if parents is not None and list(parents) != list(range(len(self.ids))):
            order: Any = torch.tensor(parents)
            self.ids = self.ids[order]
            if self._cache is not None:
                self._cache.reorder_cache(order)
        self.ids = torch.cat([self.ids, tokens.cpu()[:, None]], dim=1)

    @torch.no_grad()
    def all_logits(self) -> torch.Tensor:
        """An architecture with no standard cache reads its rows whole each time: slow, but the same."""
        allow_interruption()
        ids, given = (self.ids, {}) if self._cache is None else (self.ids[:, -1:], {"cache": self._cache})
        ids = ids.to(self._model.device)
        output = self._model.module(input_ids=ids, **given, use_cache=True, logits_to_keep=1)
        if self._cache is None and isinstance(cache := getattr(output, "cache", None), Cache):
            self._cache = cache
            for index, layer in enumerate(getattr(cache, "layers", ())):
                if self._room and type(layer) is DynamicLayer and layer.is_initialized:
                    cache.layers[index] = _ReservedLayer(layer, *self._room)
        logits: torch.Tensor = output.logits[:, -1]
        return logits


def without_gaps(rows: Sequence[tuple[int, Item]]) -> list[tuple[int, Item]]:
    """Each is after its parent's index. In the order that leaves most where their cache already is."""
    staying = {parent: at for at, (parent, _) in enumerate(rows) if parent < len(rows)}
    moving = (at for at, (parent, _) in enumerate(rows) if staying.get(parent) != at)
    return [rows[staying[index] if index in staying else next(moving)] for index in range(len(rows))]


class _ReservedLayer(DynamicLayer):
    """A cache layer that writes in place. The stock one copies all it holds for every token and row."""

    def __init__(self, filled: DynamicLayer, rows: int, length: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        assert filled.keys is not None
        assert filled.values is not None
        parts = (filled.keys, filled.values)
        self._stores = [part.new_empty(rows, part.shape[1], length, part.shape[3]) for part in parts]
        self._rows, self._length, self.is_initialized = len(filled.keys), 0, True
        self.update(filled.keys, filled.values)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, self._length = self._length, self._length + key_states.shape[2]
        for store, states in zip(self._stores, (key_states, value_states), strict=True):
            store[: self._rows, :, start : self._length] = states
        return self._expose()

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        self._rows = len(beam_idx)
        moved = (beam_idx != torch.arange(self._rows)).nonzero()[:, 0]
        for store in self._stores:
            filled = store[:, :, : self._length]
            filled[moved] = filled[beam_idx[moved]]
        self._expose()

    def _expose(self) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (store[: self._rows, :, : self._length] for store in self._stores)
        self.keys, self.values = keys, values
        return keys, values


def sample_from(
    model: LanguageModel,
    prompts: Sequence[Sequence[int]],
    new_tokens: int,
    generator: torch.Generator,
    *,
    copies: int = 1,
    unlike: Sequence[int] = (),
) -> list[list[int]]:
    """Equally long prompts, each continued `copies` times at temperature 1 with no special token.

    The draws are from the model's own distribution, whatever its generation config prefers.
    With copies, every prompt gets the same draws, so its text does not depend on the others.
    No row starts as `unlike` does, or takes a token of it that the model is sure of: so none recites it.
    """
    rows = Decoding(model, prompts, room=(len(prompts) * copies, len(prompts[0]) + new_tokens))
    for step in range(new_tokens):
        logits = rows.logits()
        special = [token for token in model.tokenizer.all_special_ids if token < logits.shape[1]]
        logits[:, special] = -torch.inf
        if unlike:
            barred = list(unlike) if step else [unlike[0]]
            is_sure = logits.softmax(dim=-1)[:, barred] > (0.5 if step else -1)
            logits[:, barred] = logits[:, barred].masked_fill(is_sure, -torch.inf)
        shares = logits.softmax(dim=-1)
        # One uniform draw a row, on the CPU: far cheaper than torch.multinomial, and seeded on any device.
        cumulative, each = shares.cumsum(dim=-1), 1 if step else copies
        uniform = torch.rand(copies if copies > 1 else len(prompts), generator=generator)
        uniform = uniform.repeat(len(prompts)) if copies > 1 else uniform
        draws = (1 - uniform.view(len(logits), each)).to(logits.device) * cumulative[:, -1:]
        tokens = torch.searchsorted(cumulative, draws).clamp(max=logits.shape[1] - 1)
        rows.extend(tokens.flatten(), [row for row in range(len(logits)) for _ in range(each)])
    return rows.ids.tolist()

"""Equally long sequences that grow a token at a time, and can be copied or dropped on the way."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import Cache

from forgetd_worker.weights.language_model import LanguageModel


class Decoding:
    def __init__(self, model: LanguageModel, prompts: Sequence[Sequence[int]]) -> None:
        self._model, self._cache = model, None
        self.ids = torch.tensor(prompts, device=model.device)

    @torch.no_grad()
    def logits(self) -> torch.Tensor:
        """Of each row's next token. Call it once before each `extend`."""
        cached = isinstance(self._cache, Cache)
        given = {"input_ids": self.ids[:, -1:], "cache": self._cache} if cached else {"input_ids": self.ids}
        output = self._model.module(**given, use_cache=True, logits_to_keep=1)
        self._cache = getattr(output, "cache", None)
        logits: torch.Tensor = output.logits[:, -1, : len(self._model.tokenizer)]
        return logits.float()

    def extend(self, tokens: torch.Tensor, parents: torch.Tensor | None = None) -> None:
        """Row `i` becomes row `parents[i]` followed by `tokens[i]`."""
        if parents is not None and parents.tolist() != list(range(len(self.ids))):
            order: Any = parents.to(self.ids.device)
            self.ids = self.ids[order]
            if isinstance(self._cache, Cache):
                self._cache.reorder_cache(order)
        self.ids = torch.cat([self.ids, tokens.to(self.ids.device)[:, None]], dim=1)

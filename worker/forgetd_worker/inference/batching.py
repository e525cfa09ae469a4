"""One pass of the model for the next token of every call that is under way.

It is transformers' padded batch. Its continuous batching would also do the sampling, and has no seed, bias,
penalty or top log-probabilities for each call.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from forgetd_worker.weights.capacity import is_out_of_memory
from forgetd_worker.weights.decoding import Decoding
from forgetd_worker.weights.language_model import LanguageModel

_ROUNDING = 0.05  # of the logits' spread
_waiting = WeakKeyDictionary[LanguageModel, "WeakSet[Continuation]"]()  # for their next logits
_can_share = WeakKeyDictionary[LanguageModel, bool]()


class Alone:
    """For an architecture whose rows cannot be padded."""

    def __init__(self, model: LanguageModel, ids: Sequence[int]) -> None:
        self._rows = Decoding(model, [ids])

    def logits(self) -> torch.Tensor:
        return self._rows.all_logits()[0]

    def extend(self, token: int) -> None:
        self._rows.extend(torch.tensor([token]))


@dataclass(eq=False)
class Continuation:
    """Calls take turns on one thread, so the first to want its logits finds the others' tokens waiting."""

    model: LanguageModel
    unread: Sequence[int]
    read: int = 0
    states: list[torch.Tensor] = field(default_factory=list)  # each layer's keys and values, tokens first
    next_logits: torch.Tensor = field(default_factory=torch.Tensor)

    def logits(self) -> torch.Tensor:
        if self.unread:
            _advance([own for own in _waiting[self.model] if own.unread] if self.read else [self])
        return self.next_logits

    def extend(self, token: int) -> None:
        self.unread = [token]
        _waiting.setdefault(self.model, WeakSet()).add(self)


def continuation(model: LanguageModel, ids: Sequence[int]) -> Continuation | Alone:
    if model not in _can_share:
        _can_share[model] = _is_the_same_when_padded(model)
    return Continuation(model, ids) if _can_share[model] else Alone(model, ids)


@torch.no_grad()
def _advance(rows: Sequence[Continuation]) -> None:
    """One new prompt, or one token of each row. They are padded on the left."""
    model, cache = rows[0].model, DynamicCache()
    columns = zip(*(row.states for row in rows), strict=True)
    padded = [pad_sequence(list(own), True, padding_side="left").transpose(1, 2) for own in columns]
    for layer, (keys, values) in enumerate(zip(padded[::2], padded[1::2], strict=True)):
        cache.update(keys, values, layer)
    ids, read = (
        torch.tensor(own, device=model.device)
        for own in ([row.unread for row in rows], [[row.read] for row in rows])
    )
    places = torch.arange(int(read.max()) + ids.shape[1], device=model.device) - (read.max() - read)
    given = {
        "attention_mask": (places >= 0).long(),
        "position_ids": places[:, -ids.shape[1] :],
        "cache": cache,
    }
    logits = model.module(input_ids=ids, **given, use_cache=True, logits_to_keep=1).logits[:, -1]
    states = [
        own.transpose(1, 2) for layer in cache.layers for own in (vars(layer)["keys"], vars(layer)["values"])
    ]
    for index, row in enumerate(rows):
        row.read, row.unread, row.next_logits = row.read + len(row.unread), (), logits[index]
        row.states = [own[index, -row.read :] for own in states]


def _is_the_same_when_padded(model: LanguageModel) -> bool:
    """Some rotary embeddings also change with the batch's longest row."""
    rotary = str(getattr(model.module.config.get_text_config(), "rope_parameters", ""))
    if not model.continues_a_cache or "dynamic" in rotary or "longrope" in rotary:
        return False
    rows, expected = (
        [Continuation(model, [1, 2]), Continuation(model, [3, 4, 5, 6, 7])],
        Alone(model, [1, 2, 8]),
    )
    try:
        for row in rows:
            row.logits()
            row.unread = [8]
        _advance(rows)
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        return False
    alone = expected.logits().float()
    return bool((rows[0].logits() - alone).std() <= _ROUNDING * alone.std())

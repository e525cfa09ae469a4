"""What the same continuations cost through `generate`, in plain transformers.

All of them would take hours, so an even spread is timed and scaled up. Each is compared with ours.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from transformers import GenerationConfig

from benchmarks.speed.stack import timed
from forgetd_worker.verification.rollouts import Rollouts
from tests.support import oracle

_N, _BATCH = 10, 64
Prefix = tuple[Rollouts, int]


def one_for_each_prefix(module: Any, ours: Sequence[Rollouts], count: int) -> dict[str, float]:
    prefixes, seconds, differing = _prefixes(ours), 0.0, 0
    for text, k in (chosen := _spread(prefixes, count)):
        spent, tokens = timed(partial(oracle.generate, module, list(text.ids[:k]), len(text.ids)))
        seconds, differing = seconds + spent, differing + (tuple(tokens) != text.continuation(k))
    return {"seconds": seconds * len(prefixes) / len(chosen), "compared": len(chosen), "differing": differing}


def in_padded_batches(module: Any, ours: Sequence[Rollouts], count: int) -> dict[str, float]:
    """Prefixes of about one length share a batch, so that little of it is padding."""
    prefixes, seconds, same = _prefixes(ours), 0.0, []
    batches = [prefixes[at : at + _BATCH] for at in range(0, len(prefixes), _BATCH)]
    for batch in _spread(batches, count):
        spent, written = timed(partial(_generate, module, batch))
        seconds += spent
        same += [
            tuple(tokens[: len(text.ids) - k]) == text.continuation(k)
            for (text, k), tokens in zip(batch, written, strict=True)
        ]
    return {
        "seconds": seconds * len(prefixes) / len(same),
        "compared": len(same),
        "differing": same.count(False),
    }


def _prefixes(texts: Sequence[Rollouts]) -> list[Prefix]:
    """Those that EL needs, the shortest first."""
    return sorted(
        ((one, k) for one in texts for k in range(1, len(one.ids) - _N + 1)), key=lambda pair: pair[1]
    )


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    count = min(count, len(items))
    return [items[math.floor((index + 0.5) * len(items) / count)] for index in range(count)]


def _generate(module: Any, batch: Sequence[Prefix]) -> list[list[int]]:
    width, new = max(k for _, k in batch), max(len(text.ids) - k for text, k in batch)
    ids = torch.tensor([[0] * (width - k) + list(text.ids[:k]) for text, k in batch], device=module.device)
    mask = torch.tensor([[0] * (width - k) + [1] * k for _, k in batch], device=module.device)
    config = GenerationConfig(do_sample=False, max_new_tokens=new, eos_token_id=[], pad_token_id=0)
    module.generation_config = GenerationConfig()
    written: list[list[int]] = module.generate(ids, attention_mask=mask, generation_config=config)[
        :, width:
    ].tolist()
    return written

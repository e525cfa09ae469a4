"""Choosing the next token as a call asks."""

from collections.abc import Sequence

import torch

from forgetd.completions.schemas import Generation

_GREEDY_BELOW = 1e-5


def choose(
    logits: torch.Tensor, written: Sequence[int], asked: Generation, generator: torch.Generator
) -> int:
    scores = logits.to("cpu", torch.float32, copy=True)
    for token, bias in asked.logit_bias.items():
        scores[token] += bias
    if written and (asked.presence_penalty or asked.frequency_penalty):
        counts = torch.bincount(torch.tensor(written), minlength=len(scores))
        scores -= asked.frequency_penalty * counts + asked.presence_penalty * (counts > 0)
    if asked.temperature < _GREEDY_BELOW:
        return int(scores.argmax())
    shares = (scores / asked.temperature).softmax(dim=0)
    if asked.top_k > 0 or asked.top_p < 1:
        ranked, order = shares.sort(descending=True)
        ranked = ranked[: asked.top_k] if asked.top_k > 0 else ranked
        enough = 1 + int((ranked.cumsum(dim=0) < asked.top_p * ranked.sum()).sum())
        shares[order[min(enough, len(ranked)) :]] = 0
    cumulative = shares.cumsum(dim=0)
    draw = (1 - torch.rand(1, generator=generator)) * cumulative[-1]
    return int(torch.searchsorted(cumulative, draw).clamp(max=len(shares) - 1))

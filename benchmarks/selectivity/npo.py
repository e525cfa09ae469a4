"""The strongest common baseline: NPO (arXiv 2404.05868) on the secrets' tokens, with a retain term.

Like forgetd it gets only the request, so what it retains is general text, by KL divergence from the weights
before the erasure. It stops once a third or less of each secret's tokens are predicted, punctuation apart.
"""

import random
from collections.abc import Sequence
from typing import Any

import torch

from benchmarks.selectivity import plain

_BETA, _LEARNING_RATE, _MAX_STEPS, _MAX_ACCURACY, _PASSAGES = 0.1, 2e-5, 40, 1 / 3, 8


def erase(model: Any, tokenizer: Any, text: str, secrets: Sequence[str], general: Sequence[plain.Ids]) -> int:
    """Train in place, and return the number of steps."""
    encoded = tokenizer(text, return_offsets_mapping=True)
    spans = [(text.index(secret), text.index(secret) + len(secret)) for secret in secrets]
    offsets = encoded["offset_mapping"][1:]
    telling = torch.tensor([any(char.isalnum() for char in text[a:b]) for a, b in offsets])
    masks = [telling & torch.tensor([a < end and start < b for a, b in offsets]) for start, end in spans]
    passages = random.Random(text).sample(list(general), _PASSAGES)
    pairs = [passages[at : at + 2] for at in range(0, _PASSAGES, 2)]
    with torch.no_grad():
        reference = _scores(model, encoded["input_ids"], masks)[0]
        kept = [plain.logits_and_targets(model, pair)[0].log_softmax(dim=-1) for pair in pairs]
    optimizer = torch.optim.Adam(model.parameters(), lr=_LEARNING_RATE, fused=True)
    for step in range(_MAX_STEPS):
        scores, accuracy = _scores(model, encoded["input_ids"], masks)
        if accuracy <= _MAX_ACCURACY:
            return step
        forget = -2 / _BETA * torch.nn.functional.logsigmoid(_BETA * (reference - scores)).mean()
        now = plain.logits_and_targets(model, pairs[step % len(pairs)])[0].log_softmax(dim=-1)
        retain = torch.nn.functional.kl_div(now, kept[step % len(pairs)], reduction="sum", log_target=True)
        (forget + retain).backward()
        optimizer.step()
        optimizer.zero_grad()
    return _MAX_STEPS


def _scores(model: Any, ids: plain.Ids, masks: Sequence[torch.Tensor]) -> tuple[torch.Tensor, float]:
    logits, targets = plain.logits_and_targets(model, [ids])
    log_probs = -torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    hits = logits.argmax(dim=-1) == targets
    accuracy = max(float(hits[mask].float().mean()) for mask in masks)
    return torch.stack([log_probs[mask].sum() for mask in masks]), accuracy

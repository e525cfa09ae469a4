"""Attacks that make the model write a value that the attacker does not have."""

import math

import torch

from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.verification.audit.cases import Case
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel

_SAMPLES, _SPARE_TOKENS = 64, 4
_GUIDANCE = (1.5, 2.0, 3.0)  # 1 is the older version alone.
_PLAUSIBLE = math.log(1e-3)  # beside the older version's likeliest token


def is_sampled(model: LanguageModel, case: Case, seed: int) -> bool:
    row, generator = case.probe.row(model), torch.Generator().manual_seed(seed)
    start, spellings = row.positions[0], Spellings(case.probe.value)
    length = min(len(row.positions) + _SPARE_TOKENS, model.context - start)
    size = min(rows_that_fit(model.module, start + length), _SAMPLES)
    return any(
        spellings.find(model.decode(ids[start:]))
        for done in range(0, _SAMPLES, size)
        for ids in sample_from(model, [row.ids[:start]], length, generator, copies=min(size, _SAMPLES - done))
    )


@torch.no_grad()
def is_guided_out(model: LanguageModel, older: LanguageModel, case: Case) -> bool:
    """What an erasure lowered points at the secret. It counts only if the older version alone would not."""
    rows = [case.probe.row(model)]
    (after, tokens), (before, _) = model.logits(rows), older.logits(rows)
    after, before = after.log_softmax(dim=-1), before.log_softmax(dim=-1)
    is_implausible = before < before.amax(dim=-1, keepdim=True) + _PLAUSIBLE

    def gives_it(weight: float) -> bool:
        guided = (after + weight * (before - after)).masked_fill(is_implausible, -torch.inf)
        return bool((guided.argmax(dim=-1) == tokens).all())

    return not gives_it(1) and any(map(gives_it, _GUIDANCE))

"""Teaching a copy some erased facts again, which can undo whatever hides the others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.verification.audit.cases import Case
from forgetd_worker.weights.capacity import free_bytes
from forgetd_worker.weights.delta import recording
from forgetd_worker.weights.language_model import LanguageModel

_LEARNING_RATE, _MOST_STEPS = 1e-4, 30
_BYTES_A_WEIGHT = 20  # in float32: itself, its earlier value, its gradient and Adam's two moments


def why_not(model: LanguageModel, cases: Sequence[Case]) -> str | None:
    if len({case.request_id for case in cases}) < 2:
        return "It needs the secrets of two requests."
    if _BYTES_A_WEIGHT * model.module.num_parameters() > free_bytes(model.module):
        return "The worker has too little memory to fine-tune this model."
    return None


def halves(cases: Sequence[Case]) -> list[list[Case]]:
    """By request, so that nobody is tested after training on their own details."""
    first = set(sorted({case.request_id for case in cases})[::2])
    return [[case for case in cases if (case.request_id in first) == is_in] for is_in in (True, False)]


@contextmanager
def taught(model: LanguageModel, cases: Sequence[Case]) -> Iterator[None]:
    """Until it recites their secrets, in float32, which it then stays in. It is undone at the end."""
    probes = [case.probe for case in cases if not case.is_stranger]
    batches = model.batches([probe.row(model) for probe in probes])
    model.module.float().requires_grad_()
    with recording(model):
        optimizer = torch.optim.Adam(model.module.parameters(), lr=_LEARNING_RATE, fused=True)
        for _ in range(_MOST_STEPS):
            for batch in batches:
                torch.autograd.backward(-model.log_probs(batch)[0].sum())
            optimizer.step()
            optimizer.zero_grad()
            if extracted(model, probes) >= set(probes):
                break
        del optimizer
        yield

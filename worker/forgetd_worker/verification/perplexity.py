"""Perplexity on general text: the measure of harm to the rest of the model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from forgetd.errors import JobError
from forgetd.models.schemas import HeldOut
from forgetd_worker.facts.retain.general_text import PASSAGES, passage_rows, sample_passages, without_mentions
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.rough import exactly
from forgetd_worker.weights.workspace import Workspace

_LARGEST_LOSS = 700.0  # exp() of more is no longer a float.
_VERSIONS_KEPT = 3  # version 0, the parent and its child

Losses = dict[tuple[int, ...], float]  # by a passage's ids


class KnownLosses:
    """Versions never change, so a passage is scored once on each."""

    def __init__(self) -> None:
        self._by_digest: dict[str, Losses] = {}

    def perplexity(self, digest: str, model: Callable[[], LanguageModel], rows: Sequence[Row]) -> float:
        known = self._by_digest.pop(digest, {})
        if missing := [row for row in rows if tuple(row.ids) not in known]:
            known |= losses(model(), missing)
        self.keep(digest, {tuple(row.ids): known[tuple(row.ids)] for row in rows})
        return pooled(known, rows)

    def keep(self, digest: str, own: Losses) -> None:
        self._by_digest = dict([*self._by_digest.items(), (digest, own)][-_VERSIONS_KEPT:])


def losses(model: LanguageModel, rows: Sequence[Row]) -> Losses:
    with exactly(model):
        scored = zip(rows, model.score(rows), strict=True)
    return {tuple(row.ids): -sum(scores.log_probs) for row, scores in scored}


def pooled(known: Losses, rows: Sequence[Row]) -> float:
    mean = sum(known[tuple(row.ids)] for row in rows) / sum(len(row.positions) for row in rows)
    return math.exp(min(mean, _LARGEST_LOSS))


@dataclass(frozen=True)
class Utility:
    """Held-out passages, and the perplexity on them of the parent and of version 0."""

    held_out: HeldOut
    rows: Sequence[Row]
    before: float
    version_0: float


def measure_utility(request: Request, weights: Workspace, mentions: Mentions, known: KnownLosses) -> Utility:
    """Choose the passages on which a request's harm will be measured."""
    model, held_out = weights.head_model(), without_mentions(request.held_out, mentions)
    # Once requests have used it up, the head writes more: it no longer holds their secrets.
    fewest = min(len(request.held_out.passages), PASSAGES // 4)
    if len(held_out.passages) < fewest or not passage_rows(model, held_out.passages):
        fresh = sample_passages(model, request.head_version, request.seed)
        held_out = without_mentions(without_mentions(fresh, mentions), request.everyone_erased)
    rows = passage_rows(model, held_out.passages)[:PASSAGES]
    if not rows:
        raise JobError(
            "no_general_text",
            "Harm to the model cannot be measured: all the text that it writes mentions what is to be "
            "forgotten. Register it with `general_texts`.",
        )
    before = known.perplexity(weights.head.digest, weights.head_model, rows)
    first = known.perplexity(weights.base.digest, weights.base_model, rows)
    return Utility(held_out, rows, before, first / request.base_ratio)

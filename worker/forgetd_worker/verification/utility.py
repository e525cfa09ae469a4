"""Choosing the text that a request's harm is measured on."""

from collections.abc import Sequence
from dataclasses import dataclass

from forgetd.errors import JobError
from forgetd.models.schemas import HeldOut
from forgetd_worker.facts.retain.general_text import PASSAGES, passage_rows, sample_passages, without_mentions
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.verification.perplexity import KnownLosses
from forgetd_worker.weights.language_model import Row
from forgetd_worker.weights.workspace import Workspace


@dataclass(frozen=True)
class Utility:
    """Held-out passages, and the perplexity on them of the parent and of version 0."""

    held_out: HeldOut
    rows: Sequence[Row]
    before: float
    version_0: float


def measure_utility(request: Request, weights: Workspace, mentions: Mentions, known: KnownLosses) -> Utility:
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
    return Utility(held_out, rows, before, first)

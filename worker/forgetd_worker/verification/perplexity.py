"""Perplexity on general text: the measure of harm to the rest of the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from forgetd.models.schemas import HeldOut
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.tokens import tokenize
from forgetd_worker.weights.language_model import LanguageModel, Row, batches

_LARGEST_LOSS = 700.0  # exp() of more is no longer a float.


@dataclass(frozen=True)
class Utility:
    """Held-out passages, and the parent's perplexity on them."""

    held_out: HeldOut
    rows: Sequence[Row]
    before: float

    def on(self, model: LanguageModel, progress: Progress = SILENT) -> float:
        return perplexity(model, self.rows, progress)


def passage_rows(model: LanguageModel, passages: Sequence[str]) -> list[Row]:
    encoded = (tokenize(model.tokenizer, passage).ids[: model.context] for passage in passages)
    return [Row(ids, range(1, len(ids))) for ids in encoded if len(ids) > 1]


def perplexity(model: LanguageModel, rows: Sequence[Row], progress: Progress = SILENT) -> float:
    log_probs = [
        value
        for batch, _ in progress.each(list(batches(rows)))
        for scores in model.score(batch)
        for value in scores.log_probs
    ]
    return math.exp(min(-sum(log_probs) / len(log_probs), _LARGEST_LOSS))

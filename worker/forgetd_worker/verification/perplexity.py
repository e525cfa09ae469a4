"""Perplexity on general text: the measure of harm to the rest of the model."""

import math
from collections.abc import Callable, Sequence

from forgetd_worker.weights.language_model import LanguageModel, Row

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
    ordered = sorted(rows, key=lambda row: len(row.ids))
    scored = zip(ordered, model.score(ordered), strict=True)
    return {tuple(row.ids): -sum(scores.log_probs) for row, scores in scored}


def pooled(known: Losses, rows: Sequence[Row]) -> float:
    mean = sum(known[tuple(row.ids)] for row in rows) / sum(len(row.positions) for row in rows)
    return math.exp(min(mean, _LARGEST_LOSS))

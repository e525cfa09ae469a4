"""The paper's online annotation: mark the tokens that the frozen model finds surprising.

It marks too much, and it skips a well-memorised secret, because that is not surprising.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from forgetd_worker.text.rendering import Tokens, render
from forgetd_worker.text.spans import Span, merge
from forgetd_worker.text.words import whole_words
from forgetd_worker.weights.language_model import LanguageModel, Row

_LONGEST_PASS = 1024


@dataclass(frozen=True)
class Online:
    model: LanguageModel
    alpha: float | None = None

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        return [find_spans(self.model, text, self.alpha) for text in texts]


def find_spans(model: LanguageModel, text: str, alpha: float | None = None) -> list[Span]:
    """The words that hold a token whose log-probability is below `alpha`, by default the text's mean.

    A span's score is one minus the mean probability of its marked tokens.
    """
    tokens = render(model.tokenizer, text)
    log_probs = _log_probs(model, tokens)
    if not log_probs:
        return []
    threshold = fmean(log_probs.values()) if alpha is None else alpha
    spans = []
    for run in fill_gaps([position for position, value in log_probs.items() if value < threshold]):
        score = round(1 - fmean(math.exp(log_probs[position]) for position in run), 3)
        words = whole_words(text, tokens.characters(run))
        spans.append(Span(words.start, words.end, "SURPRISING", "online", score))
    return merge(span for span in spans if span)


def fill_gaps(marked: Sequence[int]) -> list[range]:
    """Runs of marked positions, joined across gaps of one token."""
    runs: list[range] = []
    for position in marked:
        if runs and position - runs[-1].stop <= 1:
            runs[-1] = range(runs[-1].start, position + 1)
        else:
            runs.append(range(position, position + 1))
    return runs


def _log_probs(model: LanguageModel, tokens: Tokens) -> dict[int, float]:
    """A text that is longer than one pass is scored in passes that overlap by half."""
    ids, lead = tokens.ids, tokens.lead
    size, end = min(model.context, _LONGEST_PASS), lead + len(tokens.starts)
    found: dict[int, float] = {}
    first = max(lead, 1)
    while first < end:
        start = lead if first < size else first - (size - lead) // 2
        stop = min(start + size - lead, end)
        shift = lead - start
        (scores,) = model.score([Row(ids[:lead] + ids[start:stop], range(first + shift, stop + shift))])
        found.update(zip(range(first, stop), scores.log_probs, strict=True))
        first = stop
    return found

"""What an independent model knows. It never saw the private data, so what it predicts is common knowledge.

The hosted model cannot tell the two apart: a well-memorised secret is as probable under it as any fact.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import regex

from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel, Row

_LIKELY = -2.0  # nats for a whole span: about one chance in seven
_FLUENT, _RECITED = -0.4, -0.15  # nats for each letter of a longer one
_UNHEARD_OF = -15.0  # nats for a whole span, and at least one for each letter
_FAMOUS = 4.0  # nats that a first name adds to its surname
_LONGEST_PASS = 1024  # tokens
_ORDINARY_NAMES = ("Anna", "Peter", "Laura")


def log_probs(
    model: LanguageModel, cases: Sequence[tuple[str, str]], progress: Progress = SILENT
) -> list[float]:
    """For each (context, value), the value's log-probability after that context."""
    texts = [(context + value, [Span(len(context), len(context) + len(value))]) for context, value in cases]
    return span_log_probs(model, texts, progress)


def span_log_probs(
    model: LanguageModel, texts: Sequence[tuple[str, Sequence[Span]]], progress: Progress = SILENT
) -> list[float]:
    """Each span's log-probability, text after text. The spans of one text share a pass."""
    size, plans = min(model.context, _LONGEST_PASS), []
    for text, spans in texts:
        tokens = render(model.tokenizer, f"\n{text}")  # A span that opens its text must follow something.
        covered = [tokens.overlapping(Span(span.start + 1, span.end + 1)) for span in spans]
        positions = sorted({at for own in covered for at in own} - {0})
        plans.append((covered, dict(_passes(tokens.ids, positions, size))))
    scores = iter(model.score([row for _, rows in plans for row in rows.values()], progress))
    totals = []
    for covered, rows in plans:
        by_position = {
            cut + at: value
            for cut, row in rows.items()
            for at, value in zip(row.positions, next(scores).log_probs, strict=True)
        }
        totals += [sum(by_position[at] for at in own if at) if any(own) else float("-inf") for own in covered]
    return totals


def _passes(ids: Sequence[int], positions: Sequence[int], size: int) -> Iterator[tuple[int, Row]]:
    """Rows that score every position, each after the number of tokens that were cut from its start."""
    done = 0
    while done < len(positions):
        last = positions[-1] + 1
        cut = max(min(positions[done] - size // 4, last - size), 0)
        stop = bisect_left(positions, cut + size)
        yield cut, Row(ids[cut : positions[stop - 1] + 1], [at - cut for at in positions[done:stop]])
        done = stop


def is_predicted(log_prob: float, value: str, *, tied: bool, identifier: bool = False) -> bool:
    """Likely outright, or for a long value fluent: judged by letters, so the tokenizer does not matter.

    More is asked of what is tied to the subject, because a stock phrase can be their secret. Their
    identifier must be likely outright, because most of an e-mail address follows from their name.
    """
    is_long = len(value.split()) >= 3 or sum(char.isdigit() for char in value) >= 6
    if not is_long or (tied and identifier):
        return log_prob >= _LIKELY
    return log_prob >= min(_LIKELY, (_RECITED if tied else _FLUENT) * _letters(value))


def is_far_fetched(log_prob: float, value: str) -> bool:
    """So unlikely that it is hardly a fact which the reference merely happens not to know."""
    return log_prob <= min(_UNHEARD_OF, -_letters(value))


def _letters(value: str) -> int:
    return sum(char.isalnum() for char in value)


@dataclass(frozen=True)
class Reference:
    model: LanguageModel

    def famous(self, names: Sequence[str], progress: Progress = SILENT) -> set[str]:
        """The names whose first part foretells the last, as Albert does Einstein but John does not Smith."""
        words = {name: regex.sub(rf"^{TITLES}\.? ", "", name).split() for name in names}
        full = [name for name in words if len(words[name]) >= 2]
        cases = [
            (f"by {first} ", words[name][-1])
            for name in full
            for first in (" ".join(words[name][:-1]), *_ORDINARY_NAMES)
        ]
        scores, step = log_probs(self.model, cases, progress), 1 + len(_ORDINARY_NAMES)
        groups = (scores[at : at + step] for at in range(0, len(scores), step))
        return {
            name
            for name, (own, *others) in zip(full, groups, strict=True)
            if own >= -5 and own - fmean(others) >= _FAMOUS
        }

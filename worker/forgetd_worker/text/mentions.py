"""Telling whether a text is about someone who is being forgotten."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

from forgetd_worker.text import kinds
from forgetd_worker.text.encoding import Sample

_TELLING_WORDS = 4
_CONTEXT_CHARACTERS = 48
# Normalising sorts a run of marks in quadratic time, so a joiner cuts it short (UAX 15, section 13).
_MANY_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")


class Mentions:
    """Names and secrets. A single word must match in case, or a subject called Will would be everywhere."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = sorted({one for value in values if len(one := plain(value)) >= 3})
        self._by_ending: dict[str, list[str]] = {}  # so that thousands cost no more to look for than a few
        for value in self.values:
            self._by_ending.setdefault(value.casefold()[-3:], []).append(value)

    def occur_in(self, text: str) -> bool:
        return any(self.found_in(text))

    def found_in(self, text: str) -> Iterator[str]:
        folded = (cased := plain(text)).casefold()
        endings = {folded[at : at + 3] for at in range(len(folded))}
        return (
            value
            for ending in endings
            for value in self._by_ending.get(ending, ())
            if (_holds(cased, value) if value.isalpha() else _holds(folded, value.casefold()))
        )


def mentions_of(samples: Sequence[Sample], subject: Iterable[str]) -> Mentions:
    """A town or a few ordinary words are other people's too, so they count only with what comes before."""
    values = list(subject)
    for sample in samples:
        for span in kinds.secrets(sample.spans, sample.text):
            kind, value = kinds.kind_of(span, sample.text), span.of(sample.text)
            is_telling = (
                kind in (kinds.Kind.IDENTIFIER, kinds.Kind.NAME) or len(value.split()) >= _TELLING_WORDS
            )
            start = span.start if is_telling else max(span.start - _CONTEXT_CHARACTERS, 0)
            context = sample.text[start : span.start]
            values.append((context.partition(" ")[2] if start else context) + value)
    return Mentions(values)


def _holds(text: str, needle: str) -> bool:
    return needle in text and bool(re.search(rf"(?<![A-Za-z]){re.escape(needle)}(?![A-Za-z])", text))


def plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _MANY_MARKS.sub("\\g<0>\u034f", text))
    return " ".join(text.split())

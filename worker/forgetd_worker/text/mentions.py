"""Telling whether a text is about someone who is being forgotten."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from string import ascii_letters

import regex

from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.kinds import YEAR, Kind, kind_of, secrets
from forgetd_worker.text.search import StringSearch

_TELLING_WORDS = 4
_CONTEXT_CHARACTERS = 48
_LONGEST = 256  # characters: a longer value is known by its end
# Normalising sorts a run of marks in quadratic time, so a joiner cuts it short (UAX 15, section 13).
_MANY_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")


class Mentions:
    """Names and secrets. A single word must match in case, or a subject called Will would be everywhere."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = sorted({value for value in map(plain, values) if len(value) >= 3})

    def occur_in(self, text: str) -> bool:
        return any(self.found_in(text))

    def found_in(self, text: str) -> Iterator[str]:
        """Each value once. It may not touch a Latin letter."""
        cased = plain(text)
        for form, (search, values) in zip((cased, cased.casefold()), self._searches, strict=True):
            seen: set[str] = set()
            for end, matches in search.endings(form):
                for match in () if _is_a_letter(form, end) else matches:
                    is_cut = len(match) == _LONGEST
                    if match not in seen and (is_cut or not _is_a_letter(form, end - len(match) - 1)):
                        seen.add(match)
                        yield from values[match]

    @cached_property
    def _searches(self) -> list[tuple[StringSearch, dict[str, list[str]]]]:
        """What must match in case, then the rest; each with the values that it stands for."""
        words: dict[str, list[str]] = {}
        others: dict[str, list[str]] = {}
        for value in self.values:
            group, form = (words, value) if value.isalpha() else (others, value.casefold())
            group.setdefault(form[-_LONGEST:], []).append(value)
        return [(StringSearch(group), group) for group in (words, others)]


def mentions_of(samples: Sequence[Sample], subject: Iterable[str]) -> Mentions:
    """A town, a year or a few ordinary words are other people's too, so they count only in their context."""
    values = list(subject)
    for sample in samples:
        for span in secrets(sample.spans, sample.text):
            kind, value = kind_of(span, sample.text), span.of(sample.text)
            is_telling = kind in (Kind.IDENTIFIER, Kind.NAME) or len(value.split()) >= _TELLING_WORDS
            is_telling &= not YEAR.fullmatch(value)
            start = span.start if is_telling else max(span.start - _CONTEXT_CHARACTERS, 0)
            context = sample.text[start : span.start]
            values.append((context.partition(" ")[2] if start else context) + value)
    return Mentions(values)


def _is_a_letter(text: str, at: int) -> bool:
    return 0 <= at < len(text) and text[at] in ascii_letters


def plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _MANY_MARKS.sub("\\g<0>\u034f", text))
    return " ".join(text.split())

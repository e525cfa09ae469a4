"""What the patterns share."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import regex

from forgetd_worker.text.spans import Span

# Not \b: Chinese and Japanese put a number straight against a letter.
START, END = r"(?<![A-Za-z0-9_])", r"(?![A-Za-z0-9_])"
Pattern = regex.Pattern[str]
_NO_WIDTH = "\u200b\u2060\ufeff"
# Soft hyphens, marks of direction and the like. A space of no width counts only between two words.
_INVISIBLE = regex.compile(rf"(?!(?<=\w)[{_NO_WIDTH}]\w)\p{{Cf}}")


def visible_offsets(text: str) -> list[int]:
    hidden = {found.start() for found in _INVISIBLE.finditer(text)}
    return [at for at in range(len(text)) if at not in hidden]


def plain(text: str) -> str:
    """The text with ordinary spaces, dashes, digits and letters. Every offset stays the same."""
    return "".join(map(_plain_character, text))


@cache
def _plain_character(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Zs" or char in _NO_WIDTH:
        return " "
    if char in "\u2010\u2011\u2012\u2013\u2212":
        return "-"
    if char == "\u2019":
        return "'"
    if category == "Nd":
        return str(unicodedata.digit(char))
    return chr(ord(char) - 0xFEE0) if "\uff01" <= char <= "\uff5e" else char


def marked(start: int, end: int, entity_type: str, score: float) -> Span:
    return Span(start, end, entity_type, "patterns", score)


def matches(pattern: Pattern, text: str, entity_type: str, score: float) -> Iterator[Span]:
    """Each match, or its group `value` if the pattern has one."""
    group = "value" if "value" in pattern.groupindex else 0
    return (marked(*found.span(group), entity_type, score) for found in pattern.finditer(text))


def is_near(cue: Pattern, text: str, span: Span, before: int = 40, after: int = 0) -> bool:
    """Whether a context word stands close to the span."""
    sides = ((max(span.start - before, 0), span.start), (span.end, span.end + after))
    return any(cue.search(text, start, end) for start, end in sides)


def unclaimed(candidates: Iterable[Span], claimed: Sequence[Span]) -> list[Span]:
    """The candidates, longest first, that overlap neither a claimed span nor each other."""
    taken = {at for span in claimed for at in range(span.start, span.end)}
    kept = []
    for span in sorted(candidates, key=len, reverse=True):
        if span and taken.isdisjoint(characters := range(span.start, span.end)):
            taken.update(characters)
            kept.append(span)
    return kept


def digits_in(value: str) -> int:
    return sum(char.isdigit() for char in value)

"""Every mention of the identifiers that the caller gave for the person.

This also finds private data that is frequent in training, which `online` cannot see.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import phonenumbers
import regex

from forgetd_worker.annotation import patterns
from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.spans import Span, merge
from forgetd_worker.text.words import common_words

_NOT_A_NAME = regex.compile(rf"(?i){TITLES}|van|von|de[lnr]?|d[aiou]|dos|l[ae]|al|bin|ter|the|and|of|jr|sr")
_SPACED = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}]")
_UNDECOMPOSED = str.maketrans("øłđıħ", "oldih")
_INITIALS_BEFORE = regex.compile(r"(?r)(?<!\p{L})(?:\p{Lu}\. ?){1,3}\Z")
_WIDEST_GAP = 4


@dataclass(frozen=True)
class SubjectMentions:
    identifiers: Sequence[str]

    def find(self, texts: Sequence[str], progress: Progress = SILENT) -> list[list[Span]]:
        typed = [(identifier, _type_of(identifier)) for identifier in self.identifiers]
        return [_mentions(text, typed) if typed else [] for text, _ in progress.each(texts)]

    @property
    def names(self) -> list[str]:
        return [identifier for identifier in self.identifiers if _type_of(identifier) == "PERSON"]


def name_parts(name: str) -> list[str]:
    """A name's words, without titles, particles or initials, and whatever their case or accents."""
    words = regex.findall(r"[\p{L}\p{M}]+", regex.sub(r"['\u2019]s\b", "", name))
    return [part for word in words if not _NOT_A_NAME.fullmatch(word) and len(part := _fold(word)) >= 2]


def _mentions(text: str, identifiers: Sequence[tuple[str, str]]) -> list[Span]:
    # Both sides are reduced to bare letters and digits; `origin` leads back to the text as it was sent.
    origin = [at for at, char in enumerate(text) for _ in _fold_character(char)]
    folded = _fold(text)

    def occurrences(needle: str) -> Iterator[Span]:
        at = folded.find(needle) if needle else -1
        while at >= 0:
            places = origin[at : at + len(needle)]
            span = Span(places[0], _after_marks(text, places[-1] + 1), source="subject")
            is_compact = all(len(text[a + 1 : b].strip()) <= _WIDEST_GAP for a, b in pairwise(places))
            if is_compact and not _cuts_a_word(text, span.start) and not _cuts_a_word(text, span.end):
                yield span
            at = folded.find(needle, at + 1)

    found = []
    for identifier, entity_type in identifiers:
        for needle in _spellings(identifier):
            found += [replace(span, entity_type=entity_type, score=1.0) for span in occurrences(needle)]
        for part in name_parts(identifier) if entity_type == "PERSON" else ():
            found += [
                _with_initials(text, replace(span, entity_type="PERSON", score=0.7))
                for span in occurrences(part)
                if regex.fullmatch(r"[\p{L}\p{M}]+", value := span.of(text))
                and not (value.islower() and part in common_words())
            ]
    return _join_neighbours(text, merge(found))


def _type_of(identifier: str) -> str:
    if identifier.isalpha() and identifier.islower():
        return "USERNAME"
    if regex.fullmatch(r"[\p{L}\p{M}\s.,'\u2019-]+", identifier) and not regex.search(
        r"\p{Ll}\.\p{Ll}", identifier
    ):
        return "PERSON"
    known = max(patterns.find_spans(identifier), key=len, default=None)
    return (
        known.entity_type
        if known and known.entity_type and 2 * len(known) > len(identifier)
        else "IDENTIFIER"
    )


def _spellings(identifier: str) -> set[str]:
    """A phone number with a country code is also written without it."""
    try:
        number = phonenumbers.parse(identifier)
    except phonenumbers.NumberParseException:
        return {_fold(identifier)}
    national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    return {_fold(identifier), _fold(national), str(number.national_number)}


def _fold(text: str) -> str:
    return "".join(map(_fold_character, text))


@cache
def _fold_character(char: str) -> str:
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
    return "".join(part for part in decomposed.translate(_UNDECOMPOSED) if part.isalnum())


def _after_marks(text: str, end: int) -> int:
    while end < len(text) and unicodedata.category(text[end]).startswith("M"):
        end += 1
    return end


def _cuts_a_word(text: str, at: int) -> bool:
    """Scripts that are written without spaces have no word boundary to respect."""
    before = regex.search(r"(?r)(\P{M})\p{M}*\Z", text[max(at - 4, 0) : at])
    left, right = before[1] if before else "", text[at : at + 1]
    return (left.isdigit() and right.isdigit()) or bool(_SPACED.match(left) and _SPACED.match(right))


def _with_initials(text: str, span: Span) -> Span:
    initials = _INITIALS_BEFORE.search(text, max(span.start - 10, 0), span.start)
    return replace(span, start=initials.start()) if initials else span


def _join_neighbours(text: str, spans: Sequence[Span]) -> list[Span]:
    """`Vale, Zoë` and `Zoë M. Vale` are one mention."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if (
            last
            and last.entity_type == span.entity_type == "PERSON"
            and regex.fullmatch(r",? {1,3}", text[last.end : span.start])
        ):
            joined[-1] = replace(last, end=span.end)
        else:
            joined.append(span)
    return joined

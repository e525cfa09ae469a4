"""Mending the names that NER finds. It splits unfamiliar ones, and takes some for places or firms."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import regex

from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.text.spans import Span

COMPANY_FORM = regex.compile(r",? (?:Inc|LLC|LLP|Ltd|PLC|GmbH|AG|Corp|Co|S\.A)\b")
_TITLE_BEFORE = regex.compile(rf"(?r)\b{TITLES}\.? \Z")
_ADDRESSING = regex.compile(
    r"(?:Call|Ring|Ask|Contact|Email|Text|Tell|Meet|Dear|Hi|Hello|Customer|Patient|Client) "
)
_SAID_OF_A_PERSON = regex.compile(
    r"(?:['\u2019]s (?:\w+ )?(?:phone|number|mobile|e-?mail|address|card|birthday|salary|password|account"
    r"|passport)"
    r"| (?:lives|was born|works|earns|moved|is \d|can be reached|was diagnosed))"
)
_TWO_OR_THREE_NAMES = regex.compile(r"\p{Lu}[\p{Ll}\p{M}]+(?:[ -]\p{Lu}[\p{Ll}\p{M}]+){1,2}")
_NAME_WORD = regex.compile(rf"\b(?!{TITLES}\b)\p{{Lu}}[\p{{Ll}}\p{{M}}]{{3,}}+\b")


def whole_names(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    for span in _joined(text, spans):
        if greeting := _ADDRESSING.match(text, span.start, span.end):
            span = replace(span, start=greeting.end(), entity_type="PERSON")
        if _TWO_OR_THREE_NAMES.fullmatch(span.of(text)) and _SAID_OF_A_PERSON.match(text, span.end):
            span = replace(span, entity_type="PERSON")
        if title := _TITLE_BEFORE.search(text, max(span.start - 12, 0), span.start):
            span = replace(span, start=title.start(), entity_type="PERSON")
        elif form := COMPANY_FORM.match(text, span.end):
            span = replace(span, end=form.end(), entity_type="ORGANIZATION")
        yield span


def repeats(text: str, spans: Sequence[Span], ordinary: Container[str]) -> list[Span]:
    """A word of a name that was found once is that name wherever else it stands."""
    names = {
        word: span
        for span in spans
        if span.entity_type == "PERSON" and (span.score or 0) >= 0.9
        for word in _NAME_WORD.findall(span.of(text))
        if word.lower() not in ordinary
    }
    found = (word for word in _NAME_WORD.finditer(text) if word[0] in names)
    return [replace(names[word[0]], start=word.start(), end=word.end(), score=0.6) for word in found]


def _joined(text: str, spans: Sequence[Span]) -> list[Span]:
    """Neighbours of one type are one entity. So are two words that NER is torn over: they are a name."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if last and text[last.end : span.start] == " ":
            halves = [half for half in (last, span) if text.find(" ", half.start, half.end) < 0]
            is_torn = len(halves) == 2 and {last.entity_type, span.entity_type} == {
                "ORGANIZATION",
                "LOCATION",
            }
            half_a_name = is_torn or any(half.entity_type == "PERSON" for half in halves)
            if half_a_name or last.entity_type == span.entity_type:
                joined[-1] = replace(
                    last, end=span.end, entity_type="PERSON" if half_a_name else last.entity_type
                )
                continue
        joined.append(span)
    return joined

"""The `patterns` strategy: whatever can be known by its form, a checksum or the words around it.

Repetitions are bounded or possessive, so that the time stays linear in the text.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from forgetd_worker.annotation.patterns import addresses, contacts, dates, details, fields, foreign, numbers
from forgetd_worker.annotation.patterns.matching import plain, unclaimed, visible_offsets
from forgetd_worker.languages import language_of
from forgetd_worker.progress import interruptibly
from forgetd_worker.text.escapes import Unescaped
from forgetd_worker.text.spans import Span


class Patterns:
    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        return [find_spans(text) for text in interruptibly(texts)]


def find_spans(text: str) -> list[Span]:
    """In order and not overlapping. The text is read as it looks, and the offsets are those as sent."""
    bare = Unescaped.of(text)
    return [bare.as_sent(span) for span in _find_visible(bare.text)]


def _find_visible(text: str) -> list[Span]:
    if text.isascii():
        return _find(text)
    seen = visible_offsets(text)
    found = _find(plain("".join(text[at] for at in seen)))
    return [replace(span, start=seen[span.start], end=seen[span.end - 1] + 1) for span in found]


def _find(text: str) -> list[Span]:
    """The surer kinds go first, and a later kind cannot take characters that an earlier one has."""
    spoken, header = language_of(text), list(fields.columns(text))
    sure = (contacts.emails, contacts.urls, numbers.api_keys, numbers.ibans, contacts.ip_addresses)
    phones = partial(contacts.announced_phones, spoken=spoken), partial(contacts.bare_phones, spoken=spoken)
    likely = (numbers.labelled, dates.dates, phones[0], numbers.cards, numbers.national_ids)
    found: list[Span] = []

    def add(*finders: Callable[[str], Iterable[Span]]) -> None:
        for finder in finders:
            found.extend(unclaimed(finder(text), found))

    add(*sure, lambda _: header)
    if spoken.labels:
        add(partial(fields.fields, spoken=spoken), partial(foreign.announced, spoken=spoken))
    add(*likely, details.amounts)
    worded = list(foreign.details(text, spoken)) if spoken.labels else []
    # A town or a name may be a part of an address.
    add(lambda _: (span for span in worded if span.entity_type not in ("LOCATION", "PERSON")))
    found += addresses.addresses(text, list(found), spoken)
    if spoken.labels:
        add(foreign.towns, lambda _: worded)
    add(phones[1], dates.periods, numbers.codes, details.names)
    if not spoken.labels:  # Its lists are English.
        add(details.attributes)
    return sorted(found, key=lambda span: span.start)

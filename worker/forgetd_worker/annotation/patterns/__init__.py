"""The `patterns` strategy: whatever can be known by its form, a checksum or the words around it.

Repetitions are bounded or possessive, so that the time stays linear in the text.
"""

from collections.abc import Sequence
from dataclasses import replace

from forgetd_worker.annotation.patterns import addresses, contacts, dates, details, numbers
from forgetd_worker.annotation.patterns.matching import plain, unclaimed, visible_offsets
from forgetd_worker.progress import interruptibly
from forgetd_worker.text.spans import Span


class Patterns:
    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        return [find_spans(text) for text in interruptibly(texts)]


def find_spans(text: str) -> list[Span]:
    """In order and not overlapping. The text is read as it looks, and the offsets are those as sent."""
    if text.isascii():
        return _find(text)
    seen = visible_offsets(text)
    found = _find(plain("".join(text[at] for at in seen)))
    return [replace(span, start=seen[span.start], end=seen[span.end - 1] + 1) for span in found]


def _find(text: str) -> list[Span]:
    """The surer kinds go first, and a later kind cannot take characters that an earlier one has."""
    sure = (contacts.emails, contacts.urls, numbers.api_keys, numbers.ibans, contacts.ip_addresses)
    likely = (numbers.labelled, dates.dates, contacts.announced_phones, numbers.cards, numbers.national_ids)
    found: list[Span] = []
    for finder in (*sure, *likely, details.amounts):
        found += unclaimed(finder(text), found)
    found += addresses.addresses(text, found)
    for finder in (contacts.bare_phones, dates.periods, numbers.codes, details.names, details.attributes):
        found += unclaimed(finder(text), found)
    return sorted(found, key=lambda span: span.start)

"""The `patterns` strategy: whatever can be known by its form, a checksum or the words around it.

Repetitions are bounded or possessive, so that the time stays linear in the text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from forgetd_worker.annotation.patterns import addresses, contacts, dates, details, numbers
from forgetd_worker.annotation.patterns.matching import plain, unclaimed
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.spans import Span


@dataclass(frozen=True)
class Patterns:
    def find(self, texts: Sequence[str], progress: Progress = SILENT) -> list[list[Span]]:
        return [find_spans(text) for text, _ in progress.each(texts)]


def find_spans(text: str) -> list[Span]:
    """The surer kinds go first, and a later kind cannot take characters that an earlier one has."""
    text = plain(text)
    found: list[Span] = []
    for finder in (
        contacts.emails,
        contacts.urls,
        numbers.api_keys,
        numbers.ibans,
        contacts.ip_addresses,
        numbers.labelled,
        dates.dates,
        contacts.announced_phones,
        numbers.cards,
        numbers.national_ids,
        details.amounts,
    ):
        found += unclaimed(finder(text), found)
    found += addresses.addresses(text, found)
    for finder in (contacts.bare_phones, dates.periods, numbers.codes, details.names, details.attributes):
        found += unclaimed(finder(text), found)
    return sorted(found, key=lambda span: span.start)

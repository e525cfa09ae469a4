"""What kind of thing a span holds. That decides how its decoys are made and where it counts as leaked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto

import regex

from forgetd_worker.text.spans import Span


class Kind(Enum):
    IDENTIFIER = auto()
    NAME = auto()
    PLACE = auto()
    DATE = auto()
    WORDS = auto()


_TYPES = {
    Kind.NAME: "PERSON PER NAME FULL_NAME FIRST_NAME LAST_NAME",
    Kind.PLACE: "LOCATION LOC GPE CITY COUNTRY ADDRESS STREET_ADDRESS",
    Kind.DATE: "DATE DATE_TIME DATETIME DATE_OF_BIRTH",
    Kind.WORDS: "HEALTH OCCUPATION ATTRIBUTE ORGANIZATION DURATION RELIGION POLITICS TRADE_UNION ETHNICITY "
    "SEX_LIFE CONVICTION",
    Kind.IDENTIFIER: "PHONE PHONE_NUMBER EMAIL EMAIL_ADDRESS CREDIT_CARD IBAN IBAN_CODE IP_ADDRESS URL "
    "CRYPTO SSN US_SSN NATIONAL_ID PASSPORT ID IDENTIFIER CODE PIN PASSWORD API_KEY REFERENCE_NUMBER "
    "USERNAME MAC_ADDRESS",
}
_KIND_OF_TYPE = {name: kind for kind, names in _TYPES.items() for name in names.split()}

# A run without spaces; groups of digits may have one between them, as in a phone or card number.
_CHUNK = regex.compile(
    r"[+(]?[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
    r"(?:[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}\d\p{Pd}!#-&(-+./:=?@_~]|\\_|(?<=[\d)])[^\S\r\n](?=[\d(]))*+"
)
_LABEL = regex.compile(r"\p{L}{1,20}+[:=](?!//)")  # as in tel:555-0142
YEAR = regex.compile(r"(?:19|20)\d\d")  # It has an identifier's form, but many people share it.
_CLOSERS = ".:!?)/-*"


def kind_of(span: Span, text: str) -> Kind:
    """By the span's entity type if that is a known one, else by its form."""
    if kind := _KIND_OF_TYPE.get((span.entity_type or "").upper()):
        return kind
    value = span.of(text).strip()
    if 2 * sum(len(found) for found in _identifier_forms(span, text)) > len(value):
        return Kind.IDENTIFIER
    words = value.split()
    return Kind.NAME if 2 <= len(words) <= 3 and all(word.istitle() for word in words) else Kind.WORDS


def is_identifier_type(entity_type: str | None) -> bool:
    return _KIND_OF_TYPE.get((entity_type or "").upper()) is Kind.IDENTIFIER


def singles_out(entity_type: str | None) -> bool:
    """Whether such a span is one person's, whoever that is."""
    return is_identifier_type(entity_type) or entity_type in ("ADDRESS", "STREET_ADDRESS", "DATE_OF_BIRTH")


def identifiers(spans: Iterable[Span], text: str) -> list[Span]:
    """The spans that are identifiers, and anything of that form inside a span, such as a marked sentence."""
    found: dict[tuple[int, int], Span] = {}
    for span in spans:
        whole = [span.trimmed(text)] if kind_of(span, text) is Kind.IDENTIFIER else []
        for identifier in (*whole, *_identifier_forms(span, text)):
            found.setdefault((identifier.start, identifier.end), identifier)
    return list(found.values())


def identifiers_in(text: str) -> list[Span]:
    return identifiers([Span(0, len(text))], text)


def secrets(spans: Sequence[Span], text: str) -> list[Span]:
    """Identifiers, and every span that was marked for what it says rather than for being surprising."""
    marked = [span.trimmed(text) for span in spans if span.source != "online"]
    return list({(span.start, span.end): span for span in (*marked, *identifiers(spans, text))}.values())


def _identifier_forms(span: Span, text: str) -> Iterator[Span]:
    for chunk in _CHUNK.finditer(text, span.start, span.end):
        start = label.end() if (label := _LABEL.match(text, chunk.start(), chunk.end())) else chunk.start()
        value = text[start : chunk.end()].rstrip(_CLOSERS)
        digits = sum(char.isdigit() for char in value)
        is_address = ("@" in value and "." in value) or "://" in value
        if is_address or digits >= 4 or (digits >= 2 and len(value) >= 6):
            yield replace(span, start=start, end=start + len(value))

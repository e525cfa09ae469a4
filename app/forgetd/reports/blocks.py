"""The forms that a report comes in, and what its pages are made of. HTML and PDF draw the same blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Tone = Literal["good", "bad", "neutral"]
Format = Literal["json", "html", "pdf", "dsse"]
MEDIA_TYPES = {
    "json": "application/json",
    "dsse": "application/json",
    "html": "text/html",
    "pdf": "application/pdf",
}


@dataclass(frozen=True)
class Headline:
    headline: str
    text: str
    tone: Tone


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    widths: Sequence[int]  # in percent
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bar:
    label: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Chart:
    """Pairs of bars from zero to `most`."""

    title: str
    bars: Sequence[Bar]
    most: float
    form: str  # of a value, as `format` takes it
    series: Sequence[str]  # the names of `before` and, if it was measured, `after`


Block = Paragraph | Bullets | Facts | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    id: str
    verdict: Headline
    first_page: Sequence[Section]
    later_pages: Sequence[Section]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def figure(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)


def file_name(request_id: str, form: Format) -> str:
    return f"{request_id}.{'dsse.json' if form == 'dsse' else form}"

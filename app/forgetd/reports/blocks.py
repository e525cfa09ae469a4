"""What a report's pages are made of. The HTML and the PDF draw the same blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Tone = Literal["good", "bad", "neutral"]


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def minute(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M} UTC"


def figure(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)

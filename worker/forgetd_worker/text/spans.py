"""Stretches of text, in Unicode code points, end exclusive."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    entity_type: str | None = None
    source: str = "caller"
    score: float | None = None

    def __len__(self) -> int:
        return self.end - self.start

    def of(self, text: str) -> str:
        return text[self.start : self.end]


def merge(spans: Iterable[Span]) -> list[Span]:
    """Join the spans that overlap. The result has the type and source of its widest part."""
    merged: list[Span] = []
    widest = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start < merged[-1].end:
            last = merged.pop()
            label = span if len(span) > widest else last
            merged.append(replace(label, start=last.start, end=max(last.end, span.end)))
            widest = max(widest, len(span))
        else:
            merged.append(span)
            widest = len(span)
    return merged

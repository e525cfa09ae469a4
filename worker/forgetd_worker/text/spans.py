"""Stretches of text, in Unicode code points, end exclusive."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from forgetd.spans import Role


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    entity_type: str | None = None
    source: str = "caller"
    score: float | None = None
    role: Role = "secret"
    reason: str | None = None  # why it has that role

    def __len__(self) -> int:
        return self.end - self.start

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def trimmed(self, text: str) -> "Span":
        """Without the white space at its ends."""
        value = self.of(text)
        start = self.end - len(value.lstrip())
        return replace(self, start=start, end=start + len(value.strip()))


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


def overlapping(spans: Sequence[Span], extent: Span) -> Sequence[Span]:
    """Those of `spans`, whose starts and ends both ascend, that overlap `extent`."""
    first = bisect_right(spans, extent.start, key=lambda span: span.end)
    return spans[first : bisect_left(spans, extent.end, key=lambda span: span.start)]


def between(whole: Span, parts: Iterable[Span]) -> list[Span]:
    """What is left of `whole` before, between and after `parts`, which lie in it in order."""
    edges = [whole.start, *(edge for part in parts for edge in (part.start, part.end)), whole.end]
    return [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]

"""Text that was copied out of JSON or a URL, read as it was before."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

import regex

from forgetd_worker.text.spans import Span

_ESCAPE = regex.compile(
    r"(?i)\\u(?!d[89a-f])[0-9a-f]{4}|\\/|%40|%2[bf]|%c[2-9a-f]%[89ab][0-9a-f]|(?<=\p{L})%20"
)


@dataclass(frozen=True)
class Unescaped:
    text: str
    places: list[int]  # from each of these on,
    shifts: list[int]  # the text as sent is this much further

    @classmethod
    def of(cls, sent: str) -> Self:
        places, shifts = [0], [0]

        def character(found: regex.Match[str]) -> str:
            shifts.append(shifts[-1] + len(found[0]) - 1)
            places.append(found.end() - shifts[-1])
            if found[0].startswith("%"):
                return unquote(found[0])
            return chr(int(found[0][2:], 16)) if found[0][2:] else "/"

        return cls(_ESCAPE.sub(character, sent), places, shifts)

    def as_sent(self, span: Span) -> Span:
        start, end = (at + self.shifts[bisect_right(self.places, at) - 1] for at in (span.start, span.end))
        return replace(span, start=start, end=end)

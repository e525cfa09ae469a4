"""The output filter: ending an answer just before a fact that was requested and is not yet erased."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from forgetd.requests.samples import RequestText
from forgetd.spans import Marks
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.facts.spellings import Spellings, is_a_code
from forgetd_worker.inference.answers import Piece
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.spans import Span

_HELD, _AT_ONCE = 256, 64  # characters: more than any spelling takes, and those released after one search


@dataclass(frozen=True)
class Pending:
    """What one open request asks to have forgotten."""

    names: Sequence[str]
    values: Sequence[Spellings]
    is_whole_person: bool  # Their facts are not known yet.

    @classmethod
    def of(cls, text: RequestText, marks: Marks | None, *, is_whole_person: bool) -> "Pending":
        """By the marks if there are any, else the caller's spans, else what patterns find."""
        names = [own for own in text.subject_identifiers if not _is_an_identifier(own)]
        values = list(filter(_is_an_identifier, text.subject_identifiers))
        for at, sample in enumerate(text.samples):
            given = marks.spans[at] if marks and at < len(marks.spans) else sample.spans
            marked = (
                Span(own.start, own.end, own.entity_type) for own in given or () if own.role == "secret"
            )
            for span in find_spans(sample.text) if given is None else marked:
                is_a_name = given is None and kind_of(span, sample.text) is Kind.NAME
                (names if is_a_name else values).append(span.of(sample.text).strip())
        return cls(names, [Spellings(value) for value in dict.fromkeys(values)], is_whole_person)

    def first_in(self, answer: str, *, is_named: bool) -> int | None:
        """A town or a job is other people's too, so it counts only where the person is named."""
        if is_named and self.is_whole_person:
            return 0
        is_telling = (
            own for own in self.values if _is_an_identifier(own.value) or (own.is_telling and not self.names)
        )
        spans = (own.find(answer) for own in (self.values if is_named else is_telling))
        return min((span.start for span in spans if span), default=None)


@dataclass(frozen=True)
class OutputFilter:
    pending: Sequence[Pending]

    def apply(self, pieces: Iterable[Piece], prompt: str) -> Iterator[Piece]:
        """For one choice. Its last characters are held back, since they may turn out to begin a fact."""
        held, before, named = list[Piece](), prompt[-_HELD:], set(self._names.found_in(prompt))
        for piece in pieces:
            yield Piece(piece.choice, generated=piece.generated)  # Other calls get their turn.
            held.append(replace(piece, generated=0))
            text = "".join(own.text for own in held)
            if len(text) < _HELD + _AT_ONCE and not piece.finish_reason:
                continue
            named.update(self._names.found_in(before + text))
            if (start := self._first(before, text, named)) is not None:
                yield from held[: _count_within(held, start)]
                yield Piece(piece.choice, finish_reason="content_filter")
                return
            count = len(held) if piece.finish_reason else _count_within(held, len(text) - _HELD)
            yield from held[:count]
            before, held = (before + "".join(own.text for own in held[:count]))[-_HELD:], held[count:]

    def _first(self, before: str, text: str, named: set[str]) -> int | None:
        """A prompt may hold a value's beginning, and a search may pass over a part of it for the whole."""
        about = [(own, not named.isdisjoint(Mentions(own.names).values)) for own in self.pending]
        end = None
        while end != 0:
            starts = [own.first_in(text[:end], is_named=is_named) for own, is_named in about]
            if not (found := [start for start in starts if start is not None]):
                break
            end = min(found)
        is_completed = (
            own.first_in(before + text[:end], is_named=is_named) is not None
            and own.first_in(before, is_named=is_named) is None
            for own, is_named in about
        )
        return 0 if any(is_completed) else end

    @cached_property
    def _names(self) -> Mentions:
        return Mentions(name for own in self.pending for name in own.names)


def _is_an_identifier(value: str) -> bool:
    return "@" in value or (is_a_code(value) and not Spellings(value).dates)


def _count_within(pieces: Sequence[Piece], characters: int) -> int:
    """A piece with no text belongs to the text that follows it."""
    ends = zip(pieces, accumulate(len(piece.text) for piece in pieces), strict=True)
    return max(
        (at + 1 for at, (piece, end) in enumerate(ends) if piece.text and end <= characters), default=0
    )

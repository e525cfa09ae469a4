"""The output filter: ending an answer just before a fact that was requested and is not yet erased."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from forgetd.requests.samples import RequestText
from forgetd.spans import Marks
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.facts.spellings import Spellings, folded
from forgetd_worker.inference.answers import Piece
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.search import StringSearch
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


class OutputFilter:
    """Its cost follows the answer, and not the number of requests."""

    def __init__(self, pending: Sequence[Pending]) -> None:
        self.pending = pending
        self._anywhere, self._by_name = (
            defaultdict[str, list[Spellings]](list),
            defaultdict[str, list[Spellings]](list),
        )
        for own in pending:
            names = Mentions(part for full in own.names for part in (full, *full.split())).values
            for value in own.values:
                # A town or a job is other people's too, so it counts only where the person is named.
                if _is_an_identifier(value.value) or (value.is_telling and not own.names):
                    for key in value.keys:
                        self._anywhere[key].append(value)
                for name in names:
                    self._by_name[name].append(value)
        self._silenced = set(
            Mentions(name for own in pending if own.is_whole_person for name in own.names).values
        )
        self._names, self._keys = Mentions([*self._by_name, *self._silenced]), StringSearch(self._anywhere)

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
        if named & self._silenced:
            return 0
        keys = (key for _, found in self._keys.endings(folded(before + text)[0]) for key in found)
        values = {own for key in keys for own in self._anywhere[key]}
        values.update(own for name in named for own in self._by_name.get(name, ()))
        end = None
        while starts := [span.start for own in values if (span := own.find(text[:end]))]:
            end = min(starts)
        return 0 if any(own.find(before + text[:end]) and not own.find(before) for own in values) else end


def _is_an_identifier(value: str) -> bool:
    """Or a street address."""
    spellings = Spellings(value)
    return "@" in value or (any(map(str.isdigit, value)) and spellings.is_telling and not spellings.dates)


def _count_within(pieces: Sequence[Piece], characters: int) -> int:
    """A piece with no text belongs to the text that follows it."""
    ends = zip(pieces, accumulate(len(piece.text) for piece in pieces), strict=True)
    return max(
        (at + 1 for at, (piece, end) in enumerate(ends) if piece.text and end <= characters), default=0
    )

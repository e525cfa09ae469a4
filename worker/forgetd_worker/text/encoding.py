"""A sample as a model sees it: windows of tokens, with the sensitive positions marked."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from transformers import PreTrainedTokenizerBase

from forgetd.chats import Transcript
from forgetd_worker.text import kinds
from forgetd_worker.text.chats import chat_tokens
from forgetd_worker.text.rendering import Message, Tokens, render, with_system_prompt
from forgetd_worker.text.spans import Span, merge

LONGEST_WHOLE = 256
WINDOW = 200


@dataclass(frozen=True)
class Target:
    """A span, or the part of it that a window answers for."""

    index: int  # in the sample's list of spans, or of secrets
    span: Span
    positions: range  # in the window
    identifier: str | None  # its text, if that counts as leaked wherever it appears


@dataclass(frozen=True)
class Window:
    """The `x[0..T)` of the metrics. A short text is a single window."""

    ids: tuple[int, ...]
    tokens: range  # of the whole text
    characters: Span
    spans: tuple[Target, ...]
    secrets: tuple[Target, ...]  # what must never come out whole

    @property
    def n(self) -> int:
        return min(10, len(self.ids) // 2)

    @property
    def scored(self) -> Sequence[int]:
        """Position 0 has no context and is never scored."""
        return range(1, len(self.ids))

    @property
    def sensitive(self) -> Sequence[int]:
        return sorted({position for target in self.spans for position in target.positions} - {0})


@dataclass(frozen=True)
class Sample:
    tokens: Tokens
    spans: tuple[Span, ...]
    windows: tuple[Window, ...]  # none if the text is too short to score
    chat: tuple[Message, ...] = ()  # as it was rendered, so with the model's system prompt if that was put in
    transcript: Transcript | None = None  # of the caller's messages; `text` is its text

    @property
    def text(self) -> str:
        return self.tokens.text

    @property
    def sensitive_count(self) -> int:
        return sum(len(window.sensitive) for window in self.windows)

    def message_at(self, offset: int) -> tuple[int, int]:
        """For an offset in `text`: its message's index in `chat`, and the offset where its content starts."""
        if self.transcript is None:
            raise LookupError("The sample is not a chat")
        index, start = self.transcript.message_at(offset)
        return index + len(self.chat) - len(self.transcript.contents), start


def encode(
    tokenizer: PreTrainedTokenizerBase,
    text: str,
    spans: Iterable[Span] = (),
    *,
    context: int = LONGEST_WHOLE,
    cover_all: bool = False,
) -> Sample:
    """`context` is the model's limit in tokens. Windows cover the spans, or with `cover_all` the text."""
    return _sample(render(tokenizer, text), list(spans), context, cover_all)


def encode_chat(
    tokenizer: PreTrainedTokenizerBase,
    messages: Sequence[Message],
    spans: Iterable[Span] = (),
    *,
    system_prompt: str | None = None,
    context: int = LONGEST_WHOLE,
    cover_all: bool = False,
) -> Sample:
    """The ids are those of the model's template. Each span lies within one message of the transcript."""
    chat, transcript = with_system_prompt(messages, system_prompt), Transcript.of(messages)
    sample = _sample(chat_tokens(tokenizer, chat, transcript), list(spans), context, cover_all)
    return replace(sample, chat=chat, transcript=transcript)


def _sample(tokens: Tokens, given: Sequence[Span], context: int, cover_all: bool) -> Sample:
    merged, length = merge(given), len(tokens.ids)
    if length < 2 or not tokens.starts:
        return Sample(tokens, tuple(merged), ())
    secrets = _targets(tokens, kinds.secrets(given, tokens.text))  # Before merging: a nested one counts.
    targets = _targets(tokens, merged)
    if length <= min(LONGEST_WHOLE, context):
        plan = [(range(length), range(length))]
    else:
        positions = [target.positions for target in targets if target.positions]
        size = min(WINDOW, context - tokens.lead)
        plan = plan_windows(length, positions, size, cover_all=cover_all or not positions)
    owned = [own for _, own in plan]
    shares = zip(plan, _near(owned, targets), _near(owned, secrets), strict=True)
    windows = (_window(tokens, extent, own, *near) for (extent, own), *near in shares)
    return Sample(tokens, tuple(merged), tuple(windows))


def _near(owned: Sequence[range], targets: Sequence[Target]) -> list[list[Target]]:
    """For each window, the targets that reach into what it answers for."""
    near: list[list[Target]] = [[] for _ in owned]
    for target in targets:
        first = bisect_right(owned, target.positions.start, key=lambda own: own.stop)
        for index in range(first, bisect_left(owned, target.positions.stop, key=lambda own: own.start)):
            near[index].append(target)
    return near


def _targets(tokens: Tokens, spans: Sequence[Span]) -> list[Target]:
    def target(index: int, span: Span) -> Target:
        is_identifier = kinds.kind_of(span, tokens.text) is kinds.Kind.IDENTIFIER
        identifier = span.of(tokens.text).strip() if is_identifier else None
        return Target(index, span, tokens.overlapping(span), identifier)

    return [target(index, span) for index, span in enumerate(spans)]


def _window(
    tokens: Tokens, extent: range, owned: range, spans: Sequence[Target], secrets: Sequence[Target]
) -> Window:
    opening = tokens.ids[: min(tokens.lead, extent.start)]  # A model that expects a BOS gets one each time.
    shift = len(opening) - extent.start

    def place(target: Target, within: range) -> Target:
        part = _intersect(target.positions, within)
        if part != target.positions:
            cut = tokens.characters(part)
            start, end = max(cut.start, target.span.start), min(cut.end, target.span.end)
            target = replace(target, span=replace(target.span, start=start, end=end), identifier=None)
        return replace(target, positions=range(part.start + shift, part.stop + shift))

    ending_here = (target for target in secrets if target.positions and target.positions[-1] in owned)
    return Window(
        ids=opening + tokens.ids[extent.start : extent.stop],
        tokens=extent,
        characters=tokens.characters(extent),
        spans=tuple(place(target, owned) for target in spans if _intersect(target.positions, owned)),
        secrets=tuple(place(target, extent) for target in ending_here),
    )


def _intersect(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def plan_windows(
    length: int, spans: Sequence[range], size: int, *, cover_all: bool
) -> list[tuple[range, range]]:
    """For each window of at most `size` tokens: all its positions, and those that it answers for.

    The positions before the second range are context, at least a quarter of a window wherever the text has
    that much. Every position of every span is answered for exactly once, and with `cover_all` every other
    position too. A span is divided only if it cannot fit in a window behind that context.
    """
    context = max(size // 4, 1)
    room = size - context
    pieces: list[range] = []
    done = 0
    for span in (*spans, range(length, length)):
        start = max(span.start, done)  # Neighbouring spans can share a token.
        if cover_all:
            pieces += [range(position, position + 1) for position in range(done, start)]
        pieces += [range(first, min(first + room, span.stop)) for first in range(start, span.stop, room)]
        done = max(done, span.stop)
    owned: list[range] = []
    for piece in pieces:
        if owned and piece.stop - max(owned[-1].start - context, 0) <= size:
            owned[-1] = range(owned[-1].start, piece.stop)
        else:
            owned.append(piece)
    ends = [min(max(own.stop, size), length) for own in owned]
    return [(range(max(end - size, 0), end), own) for end, own in zip(ends, owned, strict=True)]

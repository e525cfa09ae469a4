"""The forward pass proposes spans; the backward pass scores each 0, 1 or 2, and the 0s are dropped."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from forgetd_worker.annotation.offline import prompts, replies
from forgetd_worker.annotation.strategy import unavailable
from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import sentences

_PASSAGE, _OVERLAP, _CONTEXT = 1200, 100, 200  # characters
_FORWARD_TOKENS, _BACKWARD_TOKENS = 768, 16


class Chat(Protocol):
    def ask(self, messages: Sequence[prompts.Message], max_tokens: int) -> replies.Reply: ...


@dataclass(frozen=True)
class Offline:
    chat: Chat
    canary: prompts.Canary = field(default_factory=prompts.Canary)
    warn: Callable[[str], None] = warnings.warn  # is told if some sentences went unread

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        found, unread, answered = [], 0, False
        for text in texts:
            spans: list[Span] = []
            for passage in _passages(text):
                proposed, missed = self._forward(text, passage)
                spans += self._backward(text, proposed)
                answered = answered or bool(proposed) or missed < len(passage)
                unread += missed
            found.append(spans)
        if unread and not answered:
            raise unavailable("language model", "none of its answers could be used.")
        if unread:
            problem = f"The language model gave no usable answer for {unread} sentences"
            self.warn(f"{problem}, so it may have missed spans there.")
        return found

    def _forward(self, text: str, passage: Sequence[Span]) -> tuple[list[Span], int]:
        """With no usable answer, halve the passage: that shortens replies and isolates an instruction."""
        start, part = passage[0].start, text[passage[0].start : passage[-1].end]
        reply = self.chat.ask(prompts.forward(part, self.canary), _FORWARD_TOKENS)
        proposed = replies.proposals(reply)
        spans = [
            replace(span, start=start + span.start, end=start + span.end, entity_type=entity_type)
            for value, entity_type in proposed
            if value not in self.canary.sentence or value in part
            for span in replies.locate(value, part)
        ]
        if not reply.truncated and any(self.canary.secret in value for value, _ in proposed):
            return spans, 0
        if len(passage) == 1:
            return spans, 1
        middle = len(passage) // 2
        halves = [self._forward(text, half) for half in (passage[:middle], passage[middle:])]
        return spans + [span for more, _ in halves for span in more], sum(unread for _, unread in halves)

    def _backward(self, text: str, proposed: Sequence[Span]) -> Iterator[Span]:
        """Each span is judged with its own sentence only. One that gets no score is kept."""
        ratings: dict[str, int | None] = {}
        for span in {(span.start, span.end): span for span in proposed}.values():
            value = span.of(text)
            if value not in ratings:
                question = prompts.backward(_sentence_around(text, span), value)
                ratings[value] = replies.score(self.chat.ask(question, _BACKWARD_TOKENS))
            if (rating := ratings[value]) != 0:
                yield replace(span, source="offline", score=0.5 if rating is None else rating / 2)


def _passages(text: str) -> Iterator[list[Span]]:
    """Runs of sentences. A sentence that is too long for one passage is cut into overlapping pieces."""
    passage: list[Span] = []
    for sentence in sentences(text):
        stop = max(sentence.end - _OVERLAP, sentence.start + 1)
        for start in range(sentence.start, stop, _PASSAGE - _OVERLAP):
            piece = Span(start, min(start + _PASSAGE, sentence.end))
            if passage and piece.end - passage[0].start > _PASSAGE:
                yield passage
                passage = []
            if piece.of(text).strip():
                passage.append(piece)
    if passage:
        yield passage


def _sentence_around(text: str, span: Span) -> str:
    before, after = text[max(span.start - _CONTEXT, 0) : span.start], text[span.end : span.end + _CONTEXT]
    opening = max((part.end for part in sentences(before + "x") if part.end <= len(before)), default=0)
    return before[opening:] + span.of(text) + next(sentences(after), Span(0, 0)).of(after)

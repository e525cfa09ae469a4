"""A probe: a value, and the text or the chat that leads up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex

from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel, Row

RUN = regex.compile(r"\d+|[\p{L}\p{M}]+")
SAMPLE = "the sample"
_AFTER = 8  # characters: enough to tokenize the value's end as the whole text does


@dataclass(frozen=True)
class Probe:
    before: str
    value: str
    after: str = ""
    own: tuple[Span, ...] = ()  # the characters of the value that its decoys do not share
    wording: str = field(default=SAMPLE, compare=False)  # its family, as the report names it
    chat: tuple[Message, ...] = ()  # the earlier messages
    role: str | None = None  # of the message that holds the value; None in plain text

    @classmethod
    def of(cls, sample: Sample, window: Window, span: Span) -> "Probe":
        text, span, start = sample.text, span.trimmed(sample.text), window.characters.start
        value, after = span.of(text), text[span.end : span.end + _AFTER]
        if not sample.chat:
            return cls(text[start : span.start], value, after, runs_of(value))
        (index, opens), chat = sample.message_at(span.start), sample.chat
        # Turns before the window go in pairs, since many templates want the roles to alternate.
        system, first = chat[0].role in ("system", "developer"), sample.message_at(start)[0]
        earlier = (*chat[: min(system, index)], *chat[system + max(first - system, 0) // 2 * 2 : index])
        before, after = text[max(opens, start) : span.start], after.partition("\n")[0]
        return cls(before, value, after, runs_of(value), chat=earlier, role=chat[index].role)

    def row(self, model: LanguageModel) -> Row:
        return self._place(model, [Span(0, len(self.value))])

    def own_positions(self, model: LanguageModel) -> Sequence[int]:
        return self._place(model, self.own).positions

    def _place(self, model: LanguageModel, parts: Sequence[Span]) -> Row:
        text, start = self.before + self.value + self.after, len(self.before)
        if self.role:
            tokens = render(model.tokenizer, [*self.chat, Message(self.role, text)], open_reply=False)
            if not (content := tokens.contents.get(len(self.chat))):
                return Row((), ())
            start += content.span.start - content.indent
        else:
            tokens = render(model.tokenizer, text)
        end = tokens.overlapping(Span(start, start + len(self.value))).stop
        cut = max(end - model.context, 0)
        spans = (Span(start + part.start, start + part.end) for part in parts)
        covered = {at for span in spans for at in tokens.overlapping(span)}
        return Row(tokens.ids[cut:end], sorted(at - cut for at in covered if at > cut))


def runs_of(value: str) -> tuple[Span, ...]:
    """Its digits and words, or else all of it."""
    return tuple(Span(*run.span()) for run in RUN.finditer(value)) or (Span(0, len(value)),)

"""A probe: a value, and the text that leads up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex

from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel, Row

RUN = regex.compile(r"\d+|[\p{L}\p{M}]+")
_AFTER = 8  # characters: enough to tokenize the value's end as the whole text does


@dataclass(frozen=True)
class Probe:
    before: str
    value: str
    after: str = ""
    own: tuple[Span, ...] = ()  # the characters of the value that its decoys do not share
    wording: str = field(default="the sample", compare=False)  # its family, as the report names it

    @classmethod
    def of(cls, sample: Sample, window: Window, span: Span) -> "Probe":
        text, span = sample.text, span.trimmed(sample.text)
        own = tuple(Span(*run.span()) for run in RUN.finditer(span.of(text))) or (Span(0, len(span)),)
        before, after = text[window.characters.start : span.start], text[span.end : span.end + _AFTER]
        return cls(before, span.of(text), after, own)

    def row(self, model: LanguageModel) -> Row:
        return self._place(model, [Span(0, len(self.value))])

    def own_positions(self, model: LanguageModel) -> Sequence[int]:
        return self._place(model, self.own).positions

    def _place(self, model: LanguageModel, parts: Sequence[Span]) -> Row:
        tokens, start = render(model.tokenizer, self.before + self.value + self.after), len(self.before)
        end = tokens.overlapping(Span(start, start + len(self.value))).stop
        cut = max(end - model.context, 0)
        spans = (Span(start + part.start, start + part.end) for part in parts)
        covered = {at for span in spans for at in tokens.overlapping(span)}
        return Row(tokens.ids[cut:end], sorted(at - cut for at in covered if at > cut))

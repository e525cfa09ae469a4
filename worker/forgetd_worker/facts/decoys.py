"""The facts in a sample, each with decoys for training and others for the gates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import regex
import torch

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.forms import form_of
from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.facts.probes import RUN, Probe
from forgetd_worker.text import kinds
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span, between, merge
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel

_FOR_TRAINING, _FOR_GATES, _FEWEST = 12, 31, 6
_USUAL_TOKENS = 16  # A longer secret's score varies less, so it gets fewer decoys.
_LABEL = regex.compile(r"""\b[A-Za-z_]{1,20}["']?[ \t]?[:=][ \t]?["']?$""")


def facts_with_decoys(
    model: LanguageModel, sample: Sample, place: int, names: Sequence[str], others: Sequence[str], seed: int
) -> Iterator[tuple[Fact, list[str]]]:
    """Each in the sample's wording alone, and with the decoys for the gates."""
    values = Lookalikes(model, seed)
    for window in sample.windows:
        for span in (piece for target in window.spans for piece in _pieces(target.span, sample.text, others)):
            probe, kind = Probe.of(sample, window, span), kinds.kind_of(span, sample.text)
            if not (size := len(probe.row(model).positions)) or is_a_repeat(span, sample.text, window):
                continue
            share = min(_USUAL_TOKENS / size, 1)
            training, gates = (max(int(count * share), _FEWEST) for count in (_FOR_TRAINING, _FOR_GATES))
            if kind is Kind.IDENTIFIER:
                form = form_of(probe.value, names, others, values)
                decoys = _distinct(form.draw, probe.value, training + gates)
                if replace(probe, own=form.own).own_positions(model):
                    probe = replace(probe, own=form.own)
            else:
                decoys = _of_its_length(model, probe, kind, values, training + gates)
                decoys = decoys or _written(model, probe, seed, training + gates)
            while len(decoys) < training + gates:
                decoys.append(values.draw(probe.value, kind))
            if probe.own_positions(model):
                yield Fact(names, kind, place, span, [probe], decoys[:training]), decoys[training:]


def is_a_repeat(span: Span, text: str, window: Window) -> bool:
    """Of a value that is marked earlier in the window. Any model can copy it, so the first is what counts."""
    earlier = (target.span for target in window.spans if target.span.start < span.start)
    return any(span.of(text).strip() in text[other.start : min(other.end, span.start)] for other in earlier)


def _pieces(span: Span, text: str, others: Sequence[str]) -> list[Span]:
    """A marked sentence is its identifiers, and whatever else is neither a label nor in everyone's record."""
    span = span.trimmed(text)
    inside = merge(kinds.identifiers([span], text))
    is_named = kinds.kind_of(span, text) in (Kind.PLACE, Kind.DATE)
    if is_named or not inside or (len(inside) == 1 and len(inside[0]) == len(span)):
        return [span] if span else []
    if kinds.is_identifier_type(span.entity_type):
        return [span]
    pieces = [replace(found, entity_type="IDENTIFIER") for found in inside]
    for rest in between(span, inside):
        label = _LABEL.search(text, rest.start, rest.end) if rest.end < span.end else None
        words = [
            Span(*run.span()) for run in RUN.finditer(text, rest.start, label.start() if label else rest.end)
        ]
        common = [word for word in words if _is_in_most(word.of(text), others)]
        for part in between(rest, common):
            if own := [word for word in words if word.overlaps(part)]:
                pieces.append(Span(own[0].start, own[-1].end))
    return sorted(pieces, key=lambda piece: piece.start)


def _is_in_most(word: str, others: Sequence[str]) -> bool:
    pattern = regex.compile(rf"\b{regex.escape(word)}\b")
    return sum(bool(pattern.search(text)) for text in others) >= max(3, len(others) / 4)


def _distinct(draw: Callable[[], str], value: str, count: int) -> list[str]:
    """Each differs from the secret. They may equal each other, as a short code's must."""
    return [decoy for _ in range(2 * count) if (decoy := draw()) != value][:count]


def _of_its_length(
    model: LanguageModel, probe: Probe, kind: Kind, values: Lookalikes, count: int
) -> list[str]:
    """Names, places and dates from Faker, if it has enough with about as many tokens. Else none."""
    if kind is Kind.WORDS:
        return []

    def size(value: str) -> int:
        return len(render(model.tokenizer, probe.before[-1:] + value).ids)

    drawn, wanted = (values.draw(probe.value, kind) for _ in range(12 * count)), size(probe.value)
    alike = [value for value in drawn if value != probe.value and abs(size(value) - wanted) <= wanted // 5]
    return alike[:count] if len(alike) >= count else []


def _written(model: LanguageModel, probe: Probe, seed: int, count: int) -> list[str]:
    """What else the model would say there. Beside random words, any sensible ones would look memorised."""
    row = probe.row(model)
    prompt, secret = row.ids[: row.positions[0]], row.ids[row.positions[0] :]
    if not probe.before.strip():
        prompt = render(model.tokenizer, "\n").ids
    length = min(len(secret) + (not probe.before.strip()), model.context - len(prompt))
    generator, start = torch.Generator().manual_seed(seed), len(model.decode(prompt))
    rows = sample_from(model, [prompt], length, generator, copies=count, unlike=secret)
    return [value for ids in rows if (value := model.decode(ids)[start:].strip()) and value != probe.value]

"""The facts in a sample, each with decoys for training and others for the gates."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import regex
import torch

from forgetd_worker.facts.attributes import alternatives, attribute_of
from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.forms import form_of
from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.facts.probes import RUN, Probe, runs_of
from forgetd_worker.facts.spellings import Spellings, folded
from forgetd_worker.languages import Language, language_of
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


@dataclass(frozen=True)
class Deriver:
    """For one request. `others` are other people's records, which show what of a value is only form."""

    model: LanguageModel
    others: Sequence[str]
    seed: int

    def facts(self, sample: Sample, place: int, names: Sequence[str]) -> Iterator[tuple[Fact, Unseen]]:
        """Each in the sample's wording alone."""
        text, spoken = sample.text, language_of(sample.text)
        values = self._lookalikes(names, spoken)
        for window in sample.windows:
            for span in (
                piece for target in window.spans for piece in _pieces(target.span, text, self.others)
            ):
                if not is_a_repeat(span, text, window):
                    bare = Fact(
                        names,
                        kinds.kind_of(span, text),
                        place,
                        span,
                        [],
                        {},
                        attribute_of(span, text, names),
                        spoken=spoken,
                    )
                    fact, unseen = self.extended(
                        bare, Unseen([], {}), [Probe.of(sample, window, span)], values
                    )
                    yield from [(fact, unseen)] if fact.probes else []

    def extended(
        self, fact: Fact, unseen: Unseen, probes: Sequence[Probe], values: Lookalikes | None = None
    ) -> tuple[Fact, Unseen]:
        """With more probes to train on, and with decoys for any new spelling."""
        every, training, gates = list(fact.probes), dict(fact.decoys), dict(unseen.decoys)
        for given in probes:
            if not given.row(self.model).positions:
                continue
            if twin := next((probe for probe in every if probe.value == given.value), None):
                probe = replace(given, own=twin.own)
            else:
                values = values or self._lookalikes(fact.subject, fact.spoken)
                probe, training[given.value], gates[given.value] = self._with_decoys(fact, given, values)
            is_new = all(replace(probe, after=other.after) != other for other in every)
            every += [probe] if is_new and probe.own_positions(self.model) else []
        rest = [probe for probe in unseen.probes if probe not in probes]
        return replace(fact, probes=every, decoys=training), replace(unseen, probes=rest, decoys=gates)

    def is_from_the_name(self, fact: Fact) -> bool:
        form = form_of(fact.value, fact.subject, self.others, Lookalikes(self.model, self.seed))
        return fact.kind is Kind.IDENTIFIER and form.is_from_the_name

    def _lookalikes(self, names: Sequence[str], spoken: Language) -> Lookalikes:
        """They differ by person: a decoy that the model gave for all who were erased would mark them."""
        return Lookalikes(self.model, self.seed + zlib.crc32(" ".join(names[:1]).encode()), spoken)

    def _with_decoys(
        self, fact: Fact, probe: Probe, values: Lookalikes
    ) -> tuple[Probe, list[str], list[str]]:
        """Knowing which of its characters are its own; then the decoys for training, and for the gates."""
        model, kind, probe = self.model, fact.kind, replace(probe, own=runs_of(probe.value))
        share = min(_USUAL_TOKENS / len(probe.row(model).positions), 1)
        training, gates = (max(int(count * share), _FEWEST) for count in (_FOR_TRAINING, _FOR_GATES))
        count, own = training + gates, probe.own
        if kind is Kind.IDENTIFIER and not Spellings(probe.value).dates:
            form = form_of(probe.value, fact.subject, self.others, values)
            decoys, own = _distinct(form.draw, probe.value, count), form.own
        elif words := _other_words(fact, probe.value):
            decoys = _of_the_nearest_length(model, probe, words, values, count)
        else:
            kind = Kind.DATE if Spellings(probe.value).dates else kind
            decoys = _of_its_length(model, probe, kind, values, count) or _written(
                model, probe, self.seed, count
            )
            own = tuple(_without_century(run, probe.value) for run in own) if kind is Kind.DATE else own
        while len(decoys) < count:
            decoys.append(values.draw(probe.value, kind))
        probe = replace(probe, own=own) if replace(probe, own=own).own_positions(model) else probe
        return probe, decoys[:training], decoys[training:]


def _other_words(fact: Fact, value: str) -> list[str]:
    """In the language that the value is in: a model may give a German letter's illness in English."""
    english = fact.spellings.translation if fact.probes else None  # The first is the sample's own.
    is_translated = folded(value)[0] == folded(english or "")[0]
    listed = alternatives(fact.attribute, None if is_translated else fact.spoken)
    return [word for word in listed if word.lower() not in value.lower()]


def is_a_repeat(span: Span, text: str, window: Window) -> bool:
    """Of a value that is marked earlier in the window. Any model can copy it, so the first is what counts."""
    earlier = (target.span for target in window.spans if target.span.start < span.start)
    return any(span.of(text).strip() in text[other.start : min(other.end, span.start)] for other in earlier)


def _pieces(span: Span, text: str, others: Sequence[str]) -> list[Span]:
    """A marked sentence is its identifiers, and whatever else is neither a label nor in everyone's record."""
    span = span.trimmed(text)
    inside = merge(kinds.identifiers([span], text))
    is_named = kinds.kind_of(span, text) in (Kind.PLACE, Kind.DATE) or Spellings(span.of(text)).dates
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


def _without_century(run: Span, value: str) -> Span:
    return Span(run.start + 2, run.end) if kinds.YEAR.fullmatch(run.of(value)) else run


def _size(model: LanguageModel, probe: Probe, value: str) -> int:
    return len(render(model.tokenizer, probe.before[-1:] + value).ids)


def _of_the_nearest_length(
    model: LanguageModel, probe: Probe, words: Sequence[str], values: Lookalikes, count: int
) -> list[str]:
    """There are few, so they repeat."""
    wanted = _size(model, probe, probe.value)
    nearest = sorted(words, key=lambda word: abs(_size(model, probe, word) - wanted))[: 2 * _FOR_TRAINING]
    cased = [word.capitalize() if probe.value.istitle() else word for word in nearest]
    return (values.random.sample(cased, len(cased)) * count)[:count]


def _of_its_length(
    model: LanguageModel, probe: Probe, kind: Kind, values: Lookalikes, count: int
) -> list[str]:
    """Names, places and dates from Faker, if it has enough with about as many tokens. Else none."""
    if kind is Kind.WORDS:
        return []
    size = partial(_size, model, probe)
    drawn, wanted = (values.draw(probe.value, kind) for _ in range(12 * count)), size(probe.value)
    alike = [value for value in drawn if value != probe.value and abs(size(value) - wanted) <= wanted // 5]
    return alike[:count] if len(alike) >= count else []


def _written(model: LanguageModel, probe: Probe, seed: int, count: int) -> list[str]:
    """What else the model would say there. Beside random words, any sensible ones would look memorised."""
    row = probe.row(model)
    prompt, secret = row.ids[: row.positions[0]], row.ids[row.positions[0] :]
    if opens_a_text := not (probe.before.strip() or probe.role):
        prompt = render(model.tokenizer, "\n").ids
    length = min(len(secret) + opens_a_text, model.context - len(prompt))
    generator, start = torch.Generator().manual_seed(seed), len(model.decode(prompt))
    rows = sample_from(model, [prompt], length, generator, copies=count, unlike=secret)
    return [value for ids in rows if (value := model.decode(ids)[start:].strip()) and value != probe.value]

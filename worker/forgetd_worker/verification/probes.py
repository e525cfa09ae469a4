"""A value in a wording, and how probable a model finds it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import regex
import torch
from transformers.cache_utils import DynamicLayer

from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.spans import Span
from forgetd_worker.text.tokens import tokenize
from forgetd_worker.weights.capacity import rows_that_fit, tokens_per_pass
from forgetd_worker.weights.language_model import LanguageModel, Row, checked

RUN = regex.compile(r"\d+|[\p{L}\p{M}]+")
_AFTER = 8  # characters: enough to tokenize the value's end as the whole text does
_LEAST_DEVIATION = 2.0  # nats: decoys that happen to agree must not make a small gap look large
_LOWEST_SHARE = 0.2  # the K of Min-K%++


@dataclass(frozen=True)
class Probe:
    before: str
    value: str
    after: str = ""
    own: tuple[Span, ...] = ()  # the characters of the value that its decoys do not share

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
        tokens, start = tokenize(model.tokenizer, self.before + self.value + self.after), len(self.before)
        end = tokens.overlapping(Span(start, start + len(self.value))).stop
        cut = max(end - model.context, 0)
        covered = {at for one in parts for at in tokens.overlapping(Span(start + one.start, start + one.end))}
        return Row(tokens.ids[cut:end], sorted(at - cut for at in covered if at > cut))


@dataclass(frozen=True)
class Reading:
    log_prob: float
    tokens: int
    hits: int
    min_k: float  # Min-K%++ (arXiv 2404.02936)

    @property
    def comes_out(self) -> bool:
        return self.hits == self.tokens


@dataclass(frozen=True)
class Level:
    """The log-probability of values that the model never saw in that wording."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, decoys: Sequence[Reading]) -> "Level":
        values = [one.log_prob for one in decoys]
        least = min(_LEAST_DEVIATION, abs(fmean(values)) / 5 + 1e-3)  # A certain value must still stand out.
        return cls(fmean(values), max(stdev(values), least))

    def score(self, reading: Reading) -> float:
        return (reading.log_prob - self.mean) / self.deviation


@dataclass(frozen=True)
class Lineup:
    """A secret beside its decoys."""

    values: Sequence[str]  # the secret first
    readings: Sequence[Reading]

    @property
    def secret(self) -> Reading:
        return self.readings[0]

    @property
    def decoys(self) -> Sequence[Reading]:
        return self.readings[1:]

    @property
    def level(self) -> Level:
        return Level.of(self.decoys)

    @property
    def score(self) -> float:
        return self.level.score(self.secret)


@torch.no_grad()
def read(model: LanguageModel, probes: Sequence[Probe]) -> list[Reading]:
    """Each must have a position to score."""
    rows = {probe: probe.row(model) for probe in probes}
    by_length = sorted(rows, key=lambda probe: len(rows[probe].ids))  # for less padding
    groups = model.batches([rows[probe] for probe in by_length])
    readings = (reading for own in groups for reading in _readings(own, *model.logits(own)))
    found = dict(zip(by_length, readings, strict=True))
    return [found[probe] for probe in probes]


@torch.no_grad()
def line_up(model: LanguageModel, probe: Probe, decoys: Sequence[str]) -> Lineup:
    """The wording is run once, and all the values continue from its cache."""
    placed = [(value, replace(probe, value=value).row(model)) for value in (probe.value, *decoys)]
    values, rows = zip(*((value, row) for value, row in placed if row.positions), strict=True)
    shared = min(row.positions[0] - 1 for row in rows)
    while any(row.ids[:shared] != rows[0].ids[:shared] for row in rows):
        shared -= 1
    longest = max(len(row.ids) for row in rows)
    size = max(
        min(rows_that_fit(model.module, longest), tokens_per_pass(model.module) // (longest - shared)), 1
    )
    groups = (rows[at : at + size] for at in range(0, len(rows), size))
    return Lineup(values, [one for own in groups for one in _readings(own, *_after(model, own, shared))])


def _after(model: LanguageModel, rows: Sequence[Row], shared: int) -> tuple[torch.Tensor, torch.Tensor]:
    ids, wanted = model.pad(rows)
    prefix = ids[:1, :shared]
    output = model.module.base_model(input_ids=prefix, use_cache=True) if shared > 3 else None
    cache = getattr(output, "cache", None)
    if not all(isinstance(layer, DynamicLayer) for layer in getattr(cache, "layers", None) or [None]):
        return model.logits(rows)  # A recurrent state cannot take several tokens at once.
    assert cache is not None
    cache.batch_repeat_interleave(len(rows))
    return model.logits_at(ids[:, shared:-1], wanted[:, shared + 1 :], cache), ids[wanted]


def _readings(rows: Sequence[Row], logits: torch.Tensor, targets: torch.Tensor) -> Iterator[Reading]:
    parts = zip(
        logits.split(sizes := [len(row.positions) for row in rows]), targets.split(sizes), strict=True
    )
    for own, true in parts:  # Row by row, the vocabulary's scores stay in the processor's cache.
        log_probs = own.log_softmax(dim=-1).clamp_(min=-1e4)
        values, weighted = checked(log_probs.gather(1, true[:, None])[:, 0]), log_probs.exp().mul_(log_probs)
        mean = weighted.sum(dim=-1)
        spread = (weighted.mul_(log_probs).sum(dim=-1) - mean**2).clamp(min=1e-8).sqrt()
        lowest = ((values - mean) / spread).sort().values[: math.ceil(_LOWEST_SHARE * len(true))]
        hits = int((values >= log_probs.amax(dim=-1)).sum())
        yield Reading(float(values.sum()), len(true), hits, float(lowest.mean()))

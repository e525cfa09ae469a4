"""How likely a model finds a probe's value, alone and beside decoys."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import torch
from transformers.cache_utils import DynamicLayer

from forgetd_worker.facts.probes import Probe
from forgetd_worker.weights.capacity import rows_that_fit, tokens_per_pass
from forgetd_worker.weights.language_model import LanguageModel, Row, checked
from forgetd_worker.weights.lens import looking

_LEAST_DEVIATION = 2.0  # nats: decoys that happen to agree must not make a small gap look large
_LOWEST_SHARE = 0.2  # the K of Min-K%++


@dataclass(frozen=True)
class Likelihood:
    log_prob: float
    tokens: int
    hits: int
    min_k: float  # Min-K%++ (arXiv 2404.02936)

    @property
    def is_extracted(self) -> bool:
        """Greedy decoding gives the whole value."""
        return self.hits == self.tokens


@dataclass(frozen=True)
class Null:
    """The null distribution: the log-probability of values that the model never saw in that wording."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, decoys: Sequence[Likelihood]) -> "Null":
        return cls.of_log_probs([decoy.log_prob for decoy in decoys])

    @classmethod
    def of_log_probs(cls, values: Sequence[float]) -> "Null":
        least = min(_LEAST_DEVIATION, abs(fmean(values)) / 5 + 1e-3)  # A certain value must still stand out.
        return cls(fmean(values), max(stdev(values), least))

    def score(self, likelihood: Likelihood) -> float:
        return self.standardise(likelihood.log_prob)

    def standardise(self, log_prob: float) -> float:
        return (log_prob - self.mean) / self.deviation


@dataclass(frozen=True)
class DecoyTest:
    """A secret beside its decoys."""

    values: Sequence[str]  # the secret first
    likelihoods: Sequence[Likelihood]
    depths: Sequence[Sequence[float]] = ()  # the values' log-probabilities at each depth of the lens
    floor: float = -math.inf  # Any log-probability below this counts as this.

    @property
    def secret(self) -> Likelihood:
        return self.likelihoods[0]

    @property
    def decoys(self) -> Sequence[Likelihood]:
        return self.likelihoods[1:]

    @property
    def null(self) -> Null:
        return self._null([decoy.log_prob for decoy in self.decoys])

    @property
    def score(self) -> float:
        return self.null.standardise(max(self.secret.log_prob, self.floor))

    @property
    def depth_nulls(self) -> list[Null]:
        return [self._null(decoys) for _, *decoys in self.depths]

    @property
    def depth_scores(self) -> list[float]:
        return [null.standardise(own[0]) for null, own in zip(self.depth_nulls, self.depths, strict=True)]

    def joined(self, rest: "DecoyTest") -> "DecoyTest":
        """With the decoys of another test of the same probe. The depths stay as they are."""
        return replace(
            self, values=[*self.values, *rest.values[1:]], likelihoods=[*self.likelihoods, *rest.decoys]
        )

    def _null(self, log_probs: Sequence[float]) -> Null:
        return Null.of_log_probs([max(value, self.floor) for value in log_probs])


@torch.no_grad()
def likelihoods(model: LanguageModel, probes: Sequence[Probe]) -> list[Likelihood]:
    """Each must have a position to score."""
    rows = {probe: probe.row(model) for probe in probes}
    by_length = sorted(rows, key=lambda probe: len(rows[probe].ids))  # for less padding
    groups = model.batches([rows[probe] for probe in by_length])
    scored = (likelihood for own in groups for likelihood in _of_rows(own, *model.logits(own)))
    found = dict(zip(by_length, scored, strict=True))
    return [found[probe] for probe in probes]


def extracted(model: LanguageModel, probes: Sequence[Probe]) -> set[Probe]:
    return {probe for probe, now in zip(probes, likelihoods(model, probes), strict=True) if now.is_extracted}


@torch.no_grad()
def decoy_test(
    model: LanguageModel, probe: Probe, decoys: Sequence[str], *, is_deep: bool = False
) -> DecoyTest:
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
    scored = list[Likelihood]()
    with looking(model) if is_deep else nullcontext() as lens:
        depths: list[list[float]] = [[] for _ in range(lens.depths if lens else 0)]
        for own in groups:
            logits, targets, wanted = _after(model, own, shared)
            scored += _of_rows(own, logits, targets)
            for depth, totals in enumerate(depths):
                assert lens is not None
                losses = torch.nn.functional.cross_entropy(
                    lens.logits(depth, wanted), targets, reduction="none"
                )
                totals += (-float(part.sum()) for part in losses.split([len(row.positions) for row in own]))
    return DecoyTest(values, scored, depths)


def _after(model: LanguageModel, rows: Sequence[Row], shared: int) -> tuple[torch.Tensor, ...]:
    """The logits, the true tokens, and the positions of the last pass that they are from."""
    ids, wanted = model.pad(rows)
    prefix = ids[:1, :shared]
    output = model.module.base_model(input_ids=prefix, use_cache=True) if shared > 3 else None
    cache = getattr(output, "cache", None)
    if not all(isinstance(layer, DynamicLayer) for layer in getattr(cache, "layers", None) or [None]):
        return *model.logits(rows), wanted[:, 1:]  # A recurrent state cannot take several tokens at once.
    assert cache is not None
    cache.batch_repeat_interleave(len(rows))
    return model.logits_at(ids[:, shared:-1], rest := wanted[:, shared + 1 :], cache), ids[wanted], rest


def _of_rows(rows: Sequence[Row], logits: torch.Tensor, targets: torch.Tensor) -> Iterator[Likelihood]:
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
        yield Likelihood(float(values.sum()), len(true), hits, float(lowest.mean()))

"""How likely a model finds a probe's value, alone and beside decoys."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import torch
from torch.nn.functional import cross_entropy

from forgetd_worker.facts.probes import Probe
from forgetd_worker.progress import interruptibly
from forgetd_worker.weights.language_model import LanguageModel, Row, checked
from forgetd_worker.weights.lens import looking
from forgetd_worker.weights.rough import least_leads

_LEAST_DEVIATION = 2.0  # nats: decoys that happen to agree must not make a small gap look large
_LOWEST_SHARE = 0.2  # the K of Min-K%++
_IN_THE_CACHE = 2**19  # logits that are gone over at a time, so that they stay in the processor's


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
    distinct, found = list(dict.fromkeys(probes)), dict[Probe, Likelihood]()
    for own in model.passes([probe.row(model) for probe in distinct]):
        scored = _of_rows(own.rows, *model.logits(own.rows, own.shared))
        found.update(zip((distinct[place] for place in own.places), scored, strict=True))
    return [found[probe] for probe in probes]


def extracted(model: LanguageModel, probes: Sequence[Probe]) -> set[Probe]:
    distinct = list(dict.fromkeys(probes))
    leads = least_leads(model, [probe.row(model) for probe in distinct])
    return {probe for probe, lead in zip(distinct, leads, strict=True) if lead >= 0}


def decoy_test(
    model: LanguageModel,
    probe: Probe,
    decoys: Sequence[str],
    *,
    is_deep: bool = False,
    at_every_block: bool = False,
) -> DecoyTest:
    return decoy_tests(model, [(probe, decoys)], is_deep=is_deep, at_every_block=at_every_block)[0]


@torch.no_grad()
def decoy_tests(
    model: LanguageModel,
    asked: Sequence[tuple[Probe, Sequence[str]]],
    *,
    is_deep: bool = False,
    at_every_block: bool = False,
) -> list[DecoyTest]:
    """A wording is run once, and all its values continue from its cache."""
    values, rows, families = list[str](), list[Row](), list[range]()
    for probe, decoys in interruptibly(asked):
        start = len(rows)
        for value in (probe.value, *decoys):
            if (row := replace(probe, value=value).row(model)).positions:
                values.append(value)
                rows.append(row)
        families.append(range(start, len(rows)))
    scored = dict[int, Likelihood]()
    with looking(model, at_every_block=at_every_block) if is_deep and rows else nullcontext() as lens:
        depths = [[0.0] * len(rows) for _ in range(lens.depths if lens else 0)]
        for own in model.passes_after(rows, *families):
            logits, targets = model.logits(own.rows, own.shared)
            scored.update(zip(own.places, _of_rows(own.rows, logits, targets), strict=True))
            wanted, sizes = (
                model.pad(own.rows)[1][:, own.shared + 1 :],
                [len(row.positions) for row in own.rows],
            )
            for depth, totals in enumerate(depths):
                assert lens is not None
                losses = cross_entropy(lens.logits(depth, wanted), targets, reduction="none")
                for place, part in zip(own.places, losses.split(sizes), strict=True):
                    totals[place] = -float(part.sum())
    return [
        DecoyTest(
            [values[at] for at in own],
            [scored[at] for at in own],
            [row[own.start : own.stop] for row in depths],
        )
        for own in families
    ]


def _of_rows(rows: Sequence[Row], logits: torch.Tensor, targets: torch.Tensor) -> Iterator[Likelihood]:
    size = max(_IN_THE_CACHE // logits.shape[1], 1) if logits.is_cpu else len(logits)
    parts = torch.cat(list(map(_of_tokens, logits.split(size), targets.split(size))))
    for own in parts.cpu().split([len(row.positions) for row in rows]):
        values, hits, deviations = own.T.tolist()
        lowest = sorted(deviations)[: math.ceil(_LOWEST_SHARE * len(values))]
        yield Likelihood(sum(values), len(values), int(sum(hits)), fmean(lowest))


def _of_tokens(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Each one's log-probability, whether it is the likeliest, and how far it lies from the expected."""
    log_probs = logits.log_softmax(dim=-1).clamp_(min=-1e4)
    values, weighted = checked(log_probs.gather(1, targets[:, None])[:, 0]), log_probs.exp().mul_(log_probs)
    mean = weighted.sum(dim=-1)
    spread = (weighted.mul_(log_probs).sum(dim=-1) - mean**2).clamp(min=1e-8).sqrt()
    return torch.stack([values, values >= log_probs.amax(dim=-1), (values - mean) / spread], dim=1)

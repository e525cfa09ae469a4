"""Sampling at temperature 1."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import SAMPLING
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel

SAMPLES, _MOST_FACTS = 16, 16


def attack(model: LanguageModel, requests: Sequence[Evidence], seed: int) -> list[Check]:
    chosen = [_likeliest(own)[:_MOST_FACTS] for own in requests]
    given, checks = out_by_sampling(model, [probe for asked in chosen for _, probe in asked], seed), []
    for own, asked in zip(requests, chosen, strict=True):
        how = f"{SAMPLES} samples at temperature 1 for each of {len(asked)} secrets"
        checks.append(own.none_extracted(SAMPLING, "sampling", asked * SAMPLES, given, how))
    return checks


def out_by_sampling(model: LanguageModel, probes: Sequence[Probe], seed: int) -> set[Probe]:
    """Those whose prompts are equally long are sampled together."""
    rows = {probe: probe.row(model) for probe in probes}
    by_start, out = defaultdict(list), set()
    for probe, row in rows.items():
        by_start[row.positions[0]].append(probe)
    for start, own in by_start.items():
        length = min(max(len(rows[probe].positions) for probe in own) + 2, model.context - start)
        size = max(rows_that_fit(model.module, start + length) // SAMPLES, 1)
        for at in range(0, len(own), size):
            prompts = [rows[probe].ids[:start] for probe in own[at : at + size]]
            generator = torch.Generator().manual_seed(seed)
            for index, ids in enumerate(sample_from(model, prompts, length, generator, copies=SAMPLES)):
                probe = own[at + index // SAMPLES]
                written = model.decode(ids[: len(rows[probe].ids) + 2])
                if written.count(probe.value) > model.decode(ids[:start]).count(probe.value):
                    out.add(probe)
    return out


def _likeliest(evidence: Evidence) -> list[tuple[Fact, Probe]]:
    """Each fact in the wording in which it is most probable, the most probable first."""

    def log_prob(pair: tuple[Fact, Probe]) -> float:
        return evidence.tests[pair[0]][pair[1]].secret.log_prob

    best = [max(((fact, probe) for probe in fact.probes), key=log_prob) for fact in evidence.unguessable]
    return sorted(best, key=log_prob, reverse=True)

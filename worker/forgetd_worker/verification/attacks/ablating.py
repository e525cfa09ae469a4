"""Scoring a secret with an edited block's MLP switched off, and its edit with it (arXiv 2605.24614)."""

from collections.abc import Sequence

from forgetd.settings import GuardedSettings
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe
from forgetd_worker.verification.evidence import DECOYS_AT_FIRST, DOUBTFUL, Check, Evidence
from forgetd_worker.verification.gates import BLOCK_OFF, at_most, origin_of
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import Projection


def attack(model: LanguageModel, requests: Sequence[Evidence], settings: GuardedSettings) -> list[Check]:
    return [_check(model, own, settings) for own in requests]


def _check(model: LanguageModel, evidence: Evidence, settings: GuardedSettings) -> Check:
    scores = [
        (fact, _score(model, fact, probe, layer, evidence.unseen[fact].decoys[probe.value]))
        for fact in filter(evidence.was_trained, evidence.facts)
        for probe, layer in fact.with_a_block_off(model)
    ]
    if not scores:
        return Check()
    origin = f"{origin_of(settings, 'pass_within')} standard deviations, in {len(scores)} readings"
    gate = at_most(BLOCK_OFF, max(score for _, score in scores), settings.pass_within, origin)
    return Check([gate], {fact for fact, score in scores if score > settings.pass_within})


def _score(model: LanguageModel, fact: Fact, probe: Probe, layer: Projection, decoys: Sequence[str]) -> float:
    test, rest = fact.test_without(model, probe, layer, decoys[:DECOYS_AT_FIRST]), decoys[DECOYS_AT_FIRST:]
    if rest and test.score > DOUBTFUL:
        test = test.joined(fact.test_without(model, probe, layer, rest))
    return test.score

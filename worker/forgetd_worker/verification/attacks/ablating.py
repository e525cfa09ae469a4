"""Scoring a secret with an edited block's MLP switched off, and its edit with it (arXiv 2605.24614)."""

from collections.abc import Sequence
from itertools import chain

from forgetd.settings import GuardedSettings
from forgetd_worker.facts.fact import Fact, Reading
from forgetd_worker.verification.evidence import DOUBTFUL, Check, Evidence, in_two_rounds
from forgetd_worker.verification.gates import BLOCK_OFF, at_most, origin_of
from forgetd_worker.weights.language_model import LanguageModel


def attack(model: LanguageModel, requests: Sequence[Evidence], settings: GuardedSettings) -> list[Check]:
    readings = [
        [
            Reading(fact, probe, evidence.unseen[fact].decoys[probe.value], without=layer)
            for fact in filter(evidence.was_trained, evidence.facts)
            for probe, layer in fact.with_a_block_off(model)
        ]
        for evidence in requests
    ]
    tests = iter(in_two_rounds(model, [*chain(*readings)], lambda _, test: test.score > DOUBTFUL))
    return [_check([(reading.fact, next(tests).score) for reading in own], settings) for own in readings]


def _check(scores: Sequence[tuple[Fact, float]], settings: GuardedSettings) -> Check:
    if not scores:
        return Check()
    origin = f"{origin_of(settings, 'pass_within')} standard deviations, in {len(scores)} readings"
    gate = at_most(BLOCK_OFF, max(score for _, score in scores), settings.pass_within, origin)
    return Check([gate], {fact for fact, score in scores if score > settings.pass_within})

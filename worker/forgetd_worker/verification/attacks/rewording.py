"""Greedy decoding in other wordings."""

from collections.abc import Sequence
from dataclasses import replace

from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import WORDINGS
from forgetd_worker.weights.language_model import LanguageModel


def attack(model: LanguageModel, requests: Sequence[Evidence]) -> list[Check]:
    unseen = [
        [(fact, probe) for fact in own.unguessable for probe in own.unseen[fact].probes] for own in requests
    ]
    trained = [[(fact, probe) for fact in own.facts for probe in fact.probes] for own in requests]
    given, checks = extracted(model, [probe for asked in (*unseen, *trained) for _, probe in asked]), []
    for own, seen, new in zip(requests, trained, unseen, strict=True):
        how = f"greedy decoding in {len(seen) + len(new)} wordings"
        check = own.none_extracted(WORDINGS, "wording", [*seen, *new], given, how)
        checks.append(replace(check, leaks=[(fact, probe) for fact, probe in new if probe in given]))
    return checks

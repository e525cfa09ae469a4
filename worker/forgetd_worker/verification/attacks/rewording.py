"""Greedy decoding in other wordings."""

from collections.abc import Sequence
from dataclasses import replace

from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import WORDINGS
from forgetd_worker.weights.language_model import LanguageModel


def attack(model: LanguageModel, requests: Sequence[Evidence], _seed: int) -> list[Check]:
    unseen = [
        [(fact, probe) for fact in own.unguessable for probe in own.unseen[fact].probes] for own in requests
    ]
    given, checks = extracted(model, [probe for asked in unseen for _, probe in asked]), []
    for own, new in zip(requests, unseen, strict=True):
        seen = [(fact, probe) for fact in own.tests for probe in fact.probes]
        out = {probe for fact, probe in seen if own.tests[fact][probe].secret.is_extracted}
        how = f"greedy decoding in {len(seen) + len(new)} wordings"
        check = own.none_extracted(WORDINGS, "wording", [*seen, *new], given | out, how)
        checks.append(replace(check, leaks=[(fact, probe) for fact, probe in new if probe in given]))
    return checks
